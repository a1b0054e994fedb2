import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", ".deps/", ".venv/"] },
  js.configs.recommended,
  { files: ["src/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "bench/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
