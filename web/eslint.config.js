import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "gen", "test-results", "tests/fixtures"] },
  js.configs.recommended,
  ts.configs.strict,
  {
    files: ["src/**"],
    extends: [hooks.configs.flat.recommended],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(JSXIdentifier, Identifier)[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML)$/]",
          message: "Text from an agent must never become markup.",
        },
      ],
    },
  },
  { rules: { eqeqeq: "error", "max-lines": ["error", 300] } },
);
