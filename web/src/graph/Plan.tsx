import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { Disclosure } from "../ui/Disclosure";
import { Problem } from "../ui/Notice";
import { Diagram } from "./Diagram";

/** A proposed steps.yaml that waits for approval. */
export default function Plan({ text }: { text: string }) {
  const { data, error } = useQuery({
    queryKey: ["plan", text],
    queryFn: () => api.graph({ source: { case: "text", value: text } }),
  });
  return (
    <div className="flex flex-col gap-2">
      <Problem error={error} />
      {data && (
        <div
          role="group"
          aria-label="The plan as a graph"
          tabIndex={0}
          className="overflow-x-auto rounded-md border bg-page"
        >
          <Diagram graph={data} />
        </div>
      )}
      <Disclosure label="The plan as it will run" initiallyOpen>
        <pre className="code-box max-h-none">{text}</pre>
      </Disclosure>
    </div>
  );
}
