import { Component, type ReactNode } from "react";
import { Notice } from "./Notice";

/** Keeps a view that fails, or fails to load, from taking the page down. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <div className="p-4">
        <Notice tone="bad" role="alert">
          {`This view could not be shown: ${error.message}\nReload the page. It may be older than the daemon.`}
        </Notice>
      </div>
    );
  }
}
