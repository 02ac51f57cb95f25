-- A syntax oracle for Lua: the text is compiled and never run.
io.stdout:setvbuf("line")
for path in io.lines() do
  local file <close> = assert(io.open(path, "rb"))
  local text = file:read("a"):gsub("^#[^\n]*", "") -- as the interpreter skips a #! line
  local chunk, message = load(text, "=text", "t")
  print(chunk and "ok" or (message:gsub("^text:%d+: ", ""):gsub("%s+", " ")))
end
