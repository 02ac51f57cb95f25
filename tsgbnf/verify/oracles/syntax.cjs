// A syntax oracle for JavaScript: V8 compiles the text as a script or a module, and never runs it.
// V8 knows no JSX and may be old, so Acorn, if it is installed, judges what V8 refuses.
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

function acornTakes(text) {
  if (!acorn) return false;
  return ["script", "module"].some((sourceType) => {
    try {
      return acorn.parse(text, { ecmaVersion: "latest", sourceType });
    } catch {
      return false;
    }
  });
}

function loadAcorn() {
  try {
    return require("acorn").Parser.extend(require("acorn-jsx")());
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
  }
}

const acorn = loadAcorn();

readline.createInterface({ input: process.stdin }).on("line", (path) => {
  const text = fs.readFileSync(path, "utf8");
  const asScript = fault(vm.Script, text);
  const asModule = asScript && fault(vm.SourceTextModule, text);
  const meantAsModule = /module|'export'|'import'/.test(asScript);
  console.log(!asModule || acornTakes(text) ? "ok" : meantAsModule ? asModule : asScript);
});
