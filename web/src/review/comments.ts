import { useStored } from "../lib/useStored";

export interface Comment {
  path: string;
  /** Names the line within the file's diff. */
  key: string;
  line: number;
  /** The line was deleted, so its number is from before the change. */
  removed: boolean;
  code: string;
  text: string;
}

export interface Comments {
  all: Comment[];
  /** Adds or replaces the comment on a line. One without text is deleted. */
  put: (comment: Comment) => void;
  clear: () => void;
}

/** A run's unsent line comments. They stay in this browser until they are sent. */
export function useComments(run: string): Comments {
  const [all = [], store] = useStored<Comment[]>(`comments ${run}`);
  const put = (comment: Comment) => {
    const next = all.filter(({ path, key }) => path !== comment.path || key !== comment.key);
    if (comment.text.trim()) next.push(comment);
    next.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
    store(next.length > 0 ? next : undefined);
  };
  return { all, put, clear: () => store(undefined) };
}

export function placeOf({ path, line, removed }: Comment): string {
  return `${path}:${line}${removed ? " (a removed line)" : ""}`;
}

/** What the agent reads: the general feedback, then each comment under the line that it is about. */
export function feedbackOf(general: string, comments: Comment[]): string {
  const notes = comments.map((comment) => `${placeOf(comment)}\n> ${comment.code}\n${comment.text.trim()}`);
  return [general.trim(), ...notes].filter(Boolean).join("\n\n");
}
