// A syntax oracle for C#: Roslyn's parser, with no binding. toolchains.py builds and starts it.
using System;
using System.IO;
using System.Linq;
using System.Runtime.Loader;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;

AssemblyLoadContext.Default.Resolving += (context, name) =>
    Path.Combine(args[0], name.Name + ".dll") is var path && File.Exists(path)
        ? context.LoadFromAssemblyPath(path)
        : null;
Console.WriteLine("ready");
while (Console.ReadLine() is { } path)
{
    Console.WriteLine(Judge.Verdict(File.ReadAllText(path)));
}

// A class of its own, so that Roslyn is not loaded before it can be found.
static class Judge
{
    public static string Verdict(string text)
    {
        // The feature allows `#!` and `#:`, as `dotnet run app.cs` does.
        var options = new CSharpParseOptions(LanguageVersion.Latest)
            .WithFeatures([new("FileBasedProgram", "true")]);
        var fault = CSharpSyntaxTree.ParseText(text, options)
            .GetDiagnostics()
            .FirstOrDefault(found => found.Severity == DiagnosticSeverity.Error);
        return fault?.GetMessage().ReplaceLineEndings(" ") ?? "ok";
    }
}
