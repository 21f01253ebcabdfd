import { Pencil, Trash2 } from "lucide-react";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Form, type Fields } from "../ui/Form";
import type { Comment } from "./comments";

interface Props {
  comment: Comment;
  editing: boolean;
  onEdit: (comment?: Comment) => void;
  onSave: (comment: Comment) => void;
}

export function LineComment({ comment, editing, onEdit, onSave }: Props) {
  const save = (field: Fields) => {
    onSave({ ...comment, text: field("text") });
    onEdit();
  };
  return (
    <div className="border-y bg-panel p-2.5 font-sans text-sm">
      {editing ? (
        <Form action="Add comment" submit={save} onCancel={() => onEdit()}>
          <textarea
            name="text"
            aria-label="Comment"
            placeholder="What should change here?"
            defaultValue={comment.text}
            rows={2}
            required
            autoFocus
            className="field"
          />
        </Form>
      ) : (
        <div className="flex items-start gap-1 rounded-md border bg-raised py-1 pr-1 pl-3">
          <p className="min-w-0 flex-1 py-1 wrap-anywhere whitespace-pre-wrap">{comment.text}</p>
          <span className="flex py-1">
            <Badge tone="warn" title="Revise sends it">
              Not sent
            </Badge>
          </span>
          <Button look="quiet" icon={Pencil} title="Edit comment" onClick={() => onEdit(comment)} />
          <Button look="quiet" icon={Trash2} title="Delete comment" onClick={() => onSave({ ...comment, text: "" })} />
        </div>
      )}
    </div>
  );
}
