import { useMutation } from "@tanstack/react-query";
import { MessageCircleQuestion } from "lucide-react";
import { useRef } from "react";
import { api, type Question } from "../api/client";
import { later } from "../lib/later";
import { useKeys } from "../lib/useKeys";
import { Boundary } from "../ui/Boundary";
import { Button } from "../ui/Button";
import { Form } from "../ui/Form";
import { Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";

const Plan = later(() => import("../graph/Plan"));

export function QuestionBox({ run, question }: { run: string; question: Question }) {
  const answer = (text: string) => api.answer({ run, text });
  const choosing = useMutation({ mutationFn: answer });
  const controls = useRef<HTMLDivElement>(null);
  useKeys({ i: () => controls.current?.querySelector<HTMLElement>("textarea, button")?.focus() });

  return (
    <section
      aria-label="Question"
      className="grid gap-x-6 gap-y-3 rounded-lg border border-warn/30 bg-warn/5 p-4 @3xl:grid-cols-2"
    >
      <div className="min-w-0">
        <h2 className="mb-1.5 flex items-center gap-1.5 text-xs font-medium text-warn">
          <MessageCircleQuestion />
          Question from {question.step}
        </h2>
        <Prose text={question.text} />
      </div>
      {question.plan !== undefined && (
        <div className="col-span-full min-w-0 @3xl:order-last">
          <Boundary>
            <Plan text={question.plan} />
          </Boundary>
        </div>
      )}
      <div ref={controls} className="flex min-w-0 flex-col gap-2">
        {question.choices.length > 0 ? (
          <div className="flex flex-wrap gap-2 @3xl:justify-end">
            {question.choices.map((choice) => (
              <Button
                key={choice}
                className="max-w-full wrap-anywhere"
                disabled={choosing.isPending}
                onClick={() => choosing.mutate(choice)}
              >
                {choice}
              </Button>
            ))}
          </div>
        ) : (
          <Form action="Answer" submit={(field) => answer(field("answer"))}>
            <textarea
              name="answer"
              aria-label="Your answer"
              placeholder="Your answer"
              rows={3}
              required
              className="field"
            />
          </Form>
        )}
        <Problem error={choosing.error} />
      </div>
    </section>
  );
}
