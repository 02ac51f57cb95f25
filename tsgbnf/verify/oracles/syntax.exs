# A syntax oracle for Elixir: its own tokenizer and parser, with no macro expansion.
judge = fn text ->
  try do
    case Code.string_to_quoted(text, warnings: false, emit_warnings: false) do
      {:ok, _} -> "ok"
      {:error, {_, {before, rest}, token}} -> "#{before}#{token}#{rest}"
      {:error, {_, message, token}} -> "#{message}#{token}"
    end
  rescue
    error -> Exception.message(error)
  end
end

for line <- IO.stream(:stdio, :line) do
  message = line |> String.trim_trailing("\n") |> File.read!() |> judge.()
  message |> String.split(["\n", "\r"]) |> hd() |> String.codepoints() |> Enum.filter(&String.valid?/1) |> IO.puts()
end
