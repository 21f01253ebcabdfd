import { Plus } from "lucide-react";
import { plural } from "./lib/format";
import logo from "./logo.svg";
import { Key } from "./Shortcuts";
import { Button } from "./ui/Button";
import { Command } from "./ui/Command";

/** What shows while no run is selected. */
export function Home({ empty, waiting, onQueue }: { empty: boolean; waiting: number; onQueue: () => void }) {
  const status = waiting ? `${plural(waiting, "run")} waiting for you` : "Nothing is waiting for you";
  return (
    <div className="m-auto flex w-full max-w-md flex-col items-center gap-3 p-6 text-center">
      <img src={logo} alt="" className="size-10" />
      <h1 className="text-lg font-semibold tracking-tight">{empty ? "No runs yet" : status}</h1>
      {empty ? (
        <div className="flex w-full flex-col gap-2 text-soft [&_code]:text-ink">
          <p>Watch a whole run, with no model and no account:</p>
          <Command name="the demo command" text="afctl demo" />
          <p className="mt-3">Or start one of your own, inside a repository:</p>
          <Command name="the run command" text={'afctl run plan_build "Add a --json flag"'} />
        </div>
      ) : (
        <p className="text-soft">
          <Key>J</Key> and <Key>K</Key> move through the runs. <Key>?</Key> lists every shortcut.
        </p>
      )}
      <Button icon={Plus} className="mt-2" onClick={onQueue}>
        Queue a run
      </Button>
    </div>
  );
}
