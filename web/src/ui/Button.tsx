import clsx from "clsx";
import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

const LOOKS = {
  primary: "border-transparent bg-solid text-white shadow-xs enabled:hover:brightness-110",
  plain: "border-edge bg-raised shadow-xs enabled:hover:bg-hover",
  danger: "border-edge bg-raised text-bad shadow-xs enabled:hover:bg-hover",
  quiet: "border-transparent text-soft enabled:hover:bg-hover enabled:hover:text-ink",
};

export interface ButtonProps extends ComponentProps<"button"> {
  look?: keyof typeof LOOKS;
  icon?: LucideIcon;
}

/** With an icon alone, `title` names it. */
export function Button({ look = "plain", icon: Icon, className, children, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      aria-label={children ? undefined : rest.title}
      className={clsx(
        "inline-flex min-h-7 shrink-0 items-center justify-center gap-1.5 rounded-md border font-medium outline-offset-1 disabled:opacity-50",
        children ? "px-2.5" : "w-7",
        LOOKS[look],
        className,
      )}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
