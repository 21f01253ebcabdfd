import * as Dialog from "@radix-ui/react-dialog";
import { X } from "lucide-react";
import { useRef, useState, type ReactNode } from "react";
import { Button } from "./Button";

interface Props {
  title: string;
  description: string;
  onClose: () => void;
  children: ReactNode;
}

/** A dialog that is open while it is mounted. */
export function Modal({ title, description, onClose, children }: Props) {
  const [opener] = useState(document.activeElement);
  const edited = useRef(false);
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        {/* Dialog.Overlay injects a style element, which the content security policy forbids. */}
        <div className="fixed inset-0 z-40 bg-black/45" />
      </Dialog.Portal>
      <Dialog.Portal>
        <Dialog.Content
          onInput={() => (edited.current = true)}
          onInteractOutside={(event) => edited.current && event.preventDefault()}
          onCloseAutoFocus={() => opener instanceof HTMLElement && opener.focus()}
          className="fixed inset-x-3 top-[10dvh] z-50 mx-auto max-h-[80dvh] max-w-lg overflow-y-auto rounded-xl border bg-page p-5 shadow-2xl outline-none"
        >
          <Dialog.Title className="text-[15px] font-semibold">{title}</Dialog.Title>
          <Dialog.Description className="mt-1 mb-4 text-soft">{description}</Dialog.Description>
          {children}
          <Dialog.Close asChild>
            <Button look="quiet" icon={X} title="Close" className="absolute top-4 right-4" />
          </Dialog.Close>
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
