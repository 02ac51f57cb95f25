# A syntax oracle for Ruby: as by `ruby -c`, the text is compiled and never run.
$stdout.sync = true
$stdin.each_line(chomp: true) do |path|
  RubyVM::InstructionSequence.compile(File.read(path, mode: "rb:UTF-8"))
  puts "ok"
rescue SyntaxError, EncodingError, ArgumentError => error
  message = error.message.scrub
  puts (message[/^ *\| *\^~* (.+)/, 1] || message.lines.first).strip.dump[1..-2]
end
