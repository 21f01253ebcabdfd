import { Moon, Sun, SunMoon } from "lucide-react";
import { useLayoutEffect } from "react";
import { useStored } from "../lib/useStored";
import { Button } from "../ui/Button";

const THEMES = {
  system: { icon: SunMoon, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

export function ThemeButton() {
  const [theme = "system", setTheme] = useStored<keyof typeof THEMES>("theme");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const { icon, next } = THEMES[theme];
  return <Button look="quiet" icon={icon} title={`Theme: ${theme}`} onClick={() => setTheme(next)} />;
}
