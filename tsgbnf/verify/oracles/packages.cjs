// Syntax oracles from npm packages, which Node.js finds through NODE_PATH. The argument names the language.
const fs = require("node:fs");
const readline = require("node:readline");

function typescript(fileName) {
  const ts = require("typescript");
  return (text) => {
    const [fault] = ts.createSourceFile(fileName, text, ts.ScriptTarget.Latest).parseDiagnostics;
    if (fault) throw new Error(ts.flattenDiagnosticMessageText(fault.messageText, " "));
  };
}

function css() {
  const { transform } = require("lightningcss");
  const options = { filename: "text.css", drafts: { customMedia: true } };
  return (text) => transform({ ...options, code: Buffer.from(text) });
}

const loaders = { css, tsx: () => typescript("text.tsx"), typescript: () => typescript("text.ts") };
const parse = loaders[process.argv[2]]();

readline.createInterface({ input: process.stdin }).on("line", (path) => {
  try {
    parse(fs.readFileSync(path, "utf8"));
    console.log("ok");
  } catch (error) {
    console.log(error.message.replace(/\s+/g, " "));
  }
});
