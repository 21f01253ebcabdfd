import { useFile } from "../api/queries";
import { Button } from "../ui/Button";
import { Problem } from "../ui/Notice";
import { Terminal } from "./Terminal";

/** A file of the run's bundle. */
export function FileText({ run, path, name, version }: { run: string; path: string; name: string; version?: number }) {
  const { text, error, more } = useFile(run, path, version);
  return (
    <>
      <Problem error={error} />
      {text === "" && <p className="pl-5 text-xs text-soft">Empty.</p>}
      {text && <Terminal name={name} text={text} />}
      {more && (
        <Button className="self-start" onClick={more}>
          Show more
        </Button>
      )}
    </>
  );
}
