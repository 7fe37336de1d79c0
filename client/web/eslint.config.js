import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [{ ignores: ["gen"] }, js.configs.recommended, ...typescript.configs.strict];
