import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { Agentflows } from "../../gen/agentflows_pb";

export type * from "../../gen/agentflows_pb";

export const api = createClient(Agentflows, createGrpcWebTransport({ baseUrl: "/" }));

/** What to tell a person about a failed call. The daemon's refusals are written for people already. */
export function explain(error: unknown): string {
  const { code, cause, rawMessage } = ConnectError.from(error);
  if (code === Code.Unauthenticated) return "This browser is signed out. Run `afctl board` to open the board again.";
  // `fetch` throws a TypeError when nothing answers.
  return cause instanceof TypeError ? "The daemon is not answering. `afctl board` starts it." : rawMessage;
}
