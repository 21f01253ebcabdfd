import { Modal } from "./ui/Modal";

const SHORTCUTS = [
  ["Next and previous run", "J", "K"],
  ["Search", "/"],
  ["Queue a run", "N"],
  ["Switch between a run's views", "1", "2", "3"],
  ["Write an answer", "I"],
  ["Accept", "Shift", "A"],
  ["Revise", "R"],
  ["Reject", "X"],
  ["Send a form", "Ctrl", "Enter"],
];

export function Key({ children }: { children: string }) {
  return (
    <kbd className="inline-block min-w-5 rounded border border-edge bg-raised px-1 text-center font-sans text-xs leading-4.5 text-soft">
      {children}
    </kbd>
  );
}

export function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Modal title="Keyboard shortcuts" description="They rest while you type in a field." onClose={onClose}>
      <dl className="divide-y">
        {SHORTCUTS.map(([what, ...keys]) => (
          <div key={what} className="flex justify-between py-1.5">
            <dt>{what}</dt>
            <dd className="flex gap-1">
              {keys.map((key) => (
                <Key key={key}>{key}</Key>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Modal>
  );
}
