import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error" } },
  { ignores: ["web/"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    files: ["web/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      // Names in a profile are untrusted, so nothing in the page may parse a string as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
