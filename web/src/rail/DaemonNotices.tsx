import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { Notice } from "../ui/Notice";

/** What holds up every run, rather than one. */
export function DaemonNotices() {
  const { data } = useQuery({ queryKey: ["info"], queryFn: () => api.info({}), refetchInterval: 10_000 });
  if (!data) return null;
  const notices = [
    data.paused && "The queue is paused. `afctl unpause` starts it again.",
    data.draining && "The daemon stops once the running runs have ended.",
    data.configProblem && "The config has errors. `afctl validate` lists them.",
    ...data.holds,
  ].filter(Boolean);
  return (
    <div className="flex flex-col gap-1.5 border-t p-2 text-xs leading-5 empty:hidden">
      {notices.map((text, index) => (
        <Notice key={index}>{text}</Notice>
      ))}
    </div>
  );
}
