// A syntax oracle for JavaScript: V8 compiles the text as a script or a module, and never runs it.
const fs = require("node:fs");
const readline = require("node:readline");
const vm = require("node:vm");

function fault(Unit, text) {
  try {
    new Unit(text);
    return null;
  } catch (error) {
    return error.message.replace(/\s+/g, " ");
  }
}

readline.createInterface({ input: process.stdin }).on("line", (path) => {
  const text = fs.readFileSync(path, "utf8");
  const asScript = fault(vm.Script, text);
  const asModule = asScript && fault(vm.SourceTextModule, text);
  const meantAsModule = /module|'export'|'import'/.test(asScript);
  console.log(!asModule ? "ok" : meantAsModule ? asModule : asScript);
});
