// Answers each line "VERSION, FILE, ..." (with tabs) by the first error of those files, or an empty line.

using System;
using System.IO;
using System.Linq;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.CSharp.Syntax;

var platform = ((string)AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")).Split(Path.PathSeparator);
var references = platform.Where(it => Path.GetFileName(it).StartsWith("System."))
    .Select(it => MetadataReference.CreateFromFile(it)).ToArray();
while (Console.ReadLine() is { } request)
{
    var words = request.Split('\t');
    LanguageVersionFacts.TryParse(words[0] switch { "" => "latest", "7" => "7.3", var it => it }, out var version);
    var trees = words.Skip(1).Select(it => CSharpSyntaxTree.ParseText(File.ReadAllText(it), new(version))).ToArray();
    var isProgram = trees.Any(it => it.GetRoot().ChildNodes().OfType<GlobalStatementSyntax>().Any());
    var kind = isProgram ? OutputKind.ConsoleApplication : OutputKind.DynamicallyLinkedLibrary;
    var compilation = CSharpCompilation.Create("Case", trees, references, new(kind, allowUnsafe: true, concurrentBuild: false));
    Console.WriteLine(compilation.GetDiagnostics().FirstOrDefault(it => it.Severity == DiagnosticSeverity.Error));
}
