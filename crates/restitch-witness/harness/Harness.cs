using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Reply = System.Collections.Generic.Dictionary<string, object>;

/// <summary>Answers requests, one on each line. README.md has the protocol; Harness.java is the same for the JVM.</summary>
static class Harness
{
    public const string Injected = "injected by restitch";
    static readonly Dictionary<string, Version> Versions = new();
    static Run run;

    static void Main()
    {
        var (requests, replies) = (new StreamReader(Console.OpenStandardInput()), Console.Out);
        Console.SetIn(TextReader.Null);
        AppDomain.CurrentDomain.SetData("restitch", (Action<int, object>)((probe, value) => run.See(probe, value)));
        while (requests.ReadLine() is { } line)
        {
            object reply;
            try { reply = Answer(Node.Read(new Queue<string>(line.Split('\t').Select(Unescape)))); }
            catch (Exception error) { reply = new Reply { ["error"] = error.Message }; }
            replies.WriteLine("\nrestitch " + Json(reply));
        }
        Environment.Exit(0);
    }

    static object Answer(Node request)
    {
        if (request.Form == "describe") return Types.Describe(Versions[request.Type].Find(request.Text));
        if (request.Form == "run") return (run = new Run(Versions[request.Type], request)).Play();
        Versions[request.Type] = new Version(request.Parts[0].Text);
        return new Reply();
    }

    static string Unescape(string word) => word.Replace("%t", "\t").Replace("%n", "\n").Replace("%r", "\r").Replace("%p", "%");

    // System.Text.Json would be the project's to load, in the version that it asks for.
    static string Json(object value) => value switch
    {
        string text => "\"" + Regex.Replace(text, @"[^ -~]|[""\\]", it => $"\\u{(int)(char.IsSurrogate(it.Value[0]) ? '?' : it.Value[0]):x4}") + "\"",
        IDictionary map => "{" + string.Join(",", map.Keys.Cast<object>().Select(key => Json(key) + ":" + Json(map[key]))) + "}",
        IEnumerable items => "[" + string.Join(",", items.Cast<object>().Select(Json)) + "]",
        _ => value.ToString().ToLowerInvariant(),
    };
}

record Node(string Form, string Type, string Text, List<Node> Parts)
{
    public static Node Read(Queue<string> words)
    {
        var node = new Node(words.Dequeue(), words.Dequeue(), words.Dequeue(), new());
        for (var left = int.Parse(words.Dequeue()); left > 0; left--) node.Parts.Add(Read(words));
        return node;
    }
}

/// <summary>One version of the project: a folder of assemblies.</summary>
class Version(string folder) : AssemblyLoadContext
{
    readonly Dictionary<string, Type> found = new();

    public static bool IsOwn(Type type) => GetLoadContext(type.Assembly) is Version && !type.IsSubclassOf(typeof(Stub));

    protected override Assembly Load(AssemblyName name)
    {
        var path = Path.Combine(folder, name.Name + ".dll");
        var isOfRuntime = File.Exists(Path.Combine(RuntimeEnvironment.GetRuntimeDirectory(), name.Name + ".dll"));
        return File.Exists(path) && !isOfRuntime ? LoadFromAssemblyPath(path) : null;
    }

    public Type Find(string name)
    {
        if (found.TryGetValue(name, out var known)) return known;
        var own = Directory.GetFiles(folder, "*.pdb").Select(it => Path.ChangeExtension(it, "dll")).Where(File.Exists);
        var assemblies = own.Select(it => LoadFromAssemblyName(AssemblyName.GetAssemblyName(it))).Concat(AppDomain.CurrentDomain.GetAssemblies()
            .Where(it => GetLoadContext(it) == this || GetLoadContext(it) == Default && it != typeof(Version).Assembly));
        var type = Type.GetType(name, null, (_, part, _) => assemblies.Select(it => it.GetType(part)).FirstOrDefault(it => it != null), true);
        return found[name] = type.IsGenericTypeDefinition ? type.MakeGenericType(Types.Guess(type.GetGenericArguments())) : type;
    }
}

/// <summary>Says how values of a type are made. A type's name is that of <c>Type.ToString</c>.</summary>
static class Types
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance;
    static readonly Type[] Containers =
    [
        typeof(List<>), typeof(HashSet<>), typeof(Queue<>), typeof(Stack<>), typeof(LinkedList<>),
        typeof(Dictionary<,>), typeof(SortedDictionary<,>), typeof(ConcurrentDictionary<,>),
    ];
    static readonly Dictionary<Type, List<MemberInfo>> Known = new();

    public static Type[] Guess(Type[] parameters) => Array.ConvertAll(parameters, it =>
        it.GenericParameterAttributes.HasFlag(GenericParameterAttributes.NotNullableValueTypeConstraint) ? typeof(int)
        : it.GetGenericParameterConstraints().FirstOrDefault(bound => !bound.ContainsGenericParameters) ?? typeof(string));

    static Reply Shape(string kind, Type type, params Type[] items) =>
        new() { ["kind"] = kind, ["type"] = type.ToString(), ["items"] = items.Select(it => it.ToString()) };

    public static object Describe(Type type)
    {
        var (arguments, definition) = (type.GenericTypeArguments, type.IsGenericType ? type.GetGenericTypeDefinition() : type);
        if (type.IsSZArray) return Shape("list", type, type.GetElementType());
        if (type == typeof(bool)) return Shape("bool", type);
        if (type == typeof(char)) return Shape("char", type);
        if (type == typeof(double) || type == typeof(float) || type == typeof(decimal)) return Shape("real", type);
        if (type.IsPrimitive) return Shape("integer", type);
        if (type == typeof(string) || type == typeof(object)) return Shape("text", typeof(string));
        if (type == typeof(FileInfo) || type == typeof(DirectoryInfo)) return Shape("path", type);
        if (type == typeof(Stream) || type == typeof(TextReader) || type == typeof(TextWriter)) return Shape("stream", type);
        if (new[] { typeof(Nullable<>), typeof(Task<>), typeof(ValueTask<>), typeof(Task), typeof(ValueTask) }.Contains(definition)) return Shape("box", type, arguments);
        var items = type.IsInterface && arguments.Length == 0 ? [typeof(string)] : arguments;
        foreach (var container in Containers.Where(it => it.GetGenericArguments().Length == items.Length && !items.Any(item => item.IsByRefLike)))
        {
            var closed = container.MakeGenericType(items);
            if (type.IsAssignableFrom(closed)) return Shape(items.Length == 2 ? "map" : "list", closed, items);
        }
        var isStub = type.IsInterface || type.IsSubclassOf(typeof(Delegate));
        var shape = Shape(isStub ? "stub" : "class", type);
        shape["members"] = Members(type).Where(it => type.IsInterface || !isStub).Select(it => Describe(it, type)).ToList();
        (shape["is_own"], shape["is_public"], shape["is_value"]) = (Version.IsOwn(type), type.IsVisible, type.IsValueType);
        shape["is_closeable"] = typeof(IDisposable).IsAssignableFrom(type);
        return shape;
    }

    /// <summary>What code outside the type can call, its constants, and a program's entry. Nothing else ever runs.</summary>
    public static List<MemberInfo> Members(Type type)
    {
        if (Known.TryGetValue(type, out var known)) return known;
        var isHidden = false;
        for (var outer = type; outer != null; outer = outer.DeclaringType) isHidden |= outer.IsNestedPrivate || outer.IsNestedFamily;
        bool IsAccessible(MethodBase it) => it.IsPublic || Version.IsOwn(type) && (it.IsAssembly || it.IsFamilyOrAssembly || it.IsStatic && it.Name is "Main" or "<Main>$");
        // An `init` accessor is for an initialiser alone.
        bool IsCallable(MethodInfo it) => it.DeclaringType != typeof(object) && it.ReturnParameter.GetRequiredCustomModifiers().Length == 0;
        MethodInfo Closed(MethodInfo it)
        {
            try { return it.IsGenericMethodDefinition ? it.MakeGenericMethod(Guess(it.GetGenericArguments())) : it; }
            catch (ArgumentException) { return null; }
        }
        var methods = type.GetMethods(Any).Where(it => IsAccessible(it) && IsCallable(it)).Select(Closed).OfType<MethodBase>();
        var callables = methods.Concat(type.GetConstructors(Any).Where(it => IsAccessible(it) && !it.IsStatic && !type.IsAbstract));
        var all = callables.Where(it => it.GetParameters().All(parameter => !Input(parameter).IsByRefLike && !Input(parameter).IsPointer));
        return Known[type] = isHidden ? new() : all.Concat<MemberInfo>(type.GetFields(BindingFlags.Public | BindingFlags.Static)).ToList();
    }

    static Type Input(ParameterInfo it) => it.ParameterType.IsByRef ? it.ParameterType.GetElementType() : it.ParameterType;

    public static string Signature(MemberInfo member) =>
        member is MethodBase it ? $"{it.Name}[{string.Join(", ", it.GetParameters().Select(parameter => parameter.ParameterType))}]" : member.Name;

    static object Describe(MemberInfo member, Type owner)
    {
        var callable = member as MethodBase;
        var result = (member as MethodInfo)?.ReturnType ?? (member as FieldInfo)?.FieldType ?? owner;
        return new Reply
        {
            ["role"] = member is ConstructorInfo ? "constructor" : callable == null ? "constant" : "method",
            ["name"] = member.Name, ["signature"] = Signature(member), ["result"] = ResultKind(result),
            ["parameters"] = (callable?.GetParameters() ?? []).Select(it => Input(it).ToString()),
            ["makes_owner"] = owner.IsAssignableFrom(result), ["is_static"] = callable?.IsStatic ?? true, ["is_public"] = callable?.IsPublic ?? true,
        };
    }

    public static string ResultKind(Type result) =>
        typeof(Task).IsAssignableFrom(result) || result.Name.StartsWith("ValueTask") ? "future"
        : result.Name is "IEnumerable" or "IEnumerable`1" ? "sequence"
        : typeof(IDisposable).IsAssignableFrom(result) ? "closeable" : "plain";
}

enum State { closed, unknown, open }

/// <summary>One script, played on one version.</summary>
class Run(Version version, Node script)
{
    readonly List<object> variables = new(), holders = new(), results = new();
    readonly SortedDictionary<int, HashSet<object>> seen = new();
    readonly Dictionary<int, int> firstSteps = new();
    readonly HashSet<int> nulls = new();
    readonly Dictionary<object, Pipe> pipes = new(ReferenceEqualityComparer.Instance);
    readonly Pipe output = new("", false);
    readonly StringBuilder commands = new();
    readonly Reply outcome = new();
    int budget, stubCalls;

    static HashSet<object> IdentitySet() => new(ReferenceEqualityComparer.Instance);

    /// <summary>Holds the value, so that the collector cannot close it.</summary>
    public void See(int probe, object value)
    {
        lock (seen)
        {
            seen.TryAdd(probe, IdentitySet());
            firstSteps.TryAdd(probe, variables.Count);
            if (value == null) nulls.Add(probe);
            else if (value is IDisposable && seen[probe].Count < 100) seen[probe].Add(value);
        }
    }

    public object Play()
    {
        Console.SetOut(new StreamWriter(output) { AutoFlush = true });
        Console.SetError(TextWriter.Null);
        Folder.Prepare(script.Parts);
        var (handles, steps) = (Folder.Handles(), new List<object>());
        foreach (var step in script.Parts.Where(it => it.Form == "call" && !outcome.ContainsKey("thrown")))
        {
            var (inputs, result) = (step.Parts.Select(Value).ToArray(), (object)null);
            try { result = Finish(Call(step, inputs), Member(step)); }
            catch (TargetInvocationException error) { Record(error.InnerException); }
            var files = Folder.Contents();
            foreach (var (pipe, index) in pipes.Values.Select((it, index) => (it, index)))
                files[$"{(pipe.IsClosed && !pipe.IsGiven ? "closed " : "")}stream {index + 1}"] = pipe.Written;
            steps.Add(new Reply { ["result"] = Show(result), ["state"] = Show(inputs), ["output"] = output.Written, ["commands"] = commands.ToString(), ["files"] = files });
        }
        // A careful caller disposes of what it was given.
        holders.RemoveAll(it => it is IDisposable);
        Enumerable.Reverse(results).ToList().ForEach(Close);
        var held = IdentitySet();
        budget = 5000;
        holders.ForEach(holder => Reach(holder, held));
        lock (seen)
        {
            outcome["probes"] = seen.Select(it => new Reply
            {
                ["number"] = it.Key, ["step"] = firstSteps[it.Key], ["was_null"] = nulls.Contains(it.Key), ["is_held"] = it.Value.Overlaps(held),
                ["resources"] = it.Value.Select(value => StateOf(value, 0).ToString()).ToList(),
            }).ToList();
            (outcome["steps"], outcome["open_files"]) = (steps, Folder.Handles().Except(handles).Count());
            seen.Values.SelectMany(it => it).Where(it => StateOf(it, 0) == State.open && !Version.IsOwn(it.GetType())).ToList().ForEach(Close);
        }
        return outcome;
    }

    static void Close(object value)
    {
        try { (value as IDisposable)?.Dispose(); }
        catch (Exception) { /* What stays open shows in the outcome. */ }
    }

    void Record(Exception error)
    {
        var cause = error.GetBaseException();
        var frames = new StackTrace(cause, true).GetFrames().Take(50).Select(it => $"{Path.GetFileName(it.GetFileName())}:{it.GetFileLineNumber()}");
        var isForNull = cause is NullReferenceException or ArgumentNullException || cause.Message.StartsWith("Nullable object must");
        outcome["thrown"] = new Reply { ["type"] = error.GetType().ToString(), ["frames"] = frames.ToList(), ["is_injected"] = cause.Message == Harness.Injected, ["is_for_null"] = isForNull };
    }

    /// <summary>Uses a result up, as its caller would.</summary>
    object Finish(object result, MemberInfo member)
    {
        var declared = (member as MethodInfo)?.ReturnType ?? typeof(object);
        var kind = result == null ? "plain" : Types.ResultKind(declared);
        var returned = result;
        try
        {
            if (kind == "future")
            {
                var task = result as Task ?? (Task)declared.GetMethod("AsTask").Invoke(result, null);
                task.GetAwaiter().GetResult();
                result = declared.IsGenericType ? task.GetType().GetProperty("Result").GetValue(task) : null;
            }
            if (kind == "sequence") result = ((IEnumerable)result).Cast<object>().Take(1000).ToList();
        }
        catch (Exception error) { throw new TargetInvocationException(error); }
        if (member is not FieldInfo) results.Add(result);
        variables.Add(returned);
        holders.Add(result);
        return result;
    }

    MemberInfo Member(Node call) => Types.Members(version.Find(call.Type)).First(it => Types.Signature(it) == call.Text);

    object Call(Node call, object[] inputs)
    {
        var member = Member(call);
        holders.AddRange(inputs.Append(member.DeclaringType));
        if (member is FieldInfo field) return field.GetValue(null);
        if (member is ConstructorInfo constructor) return constructor.Invoke(inputs);
        var method = (MethodInfo)member;
        return method.IsStatic ? method.Invoke(null, inputs) : method.Invoke(inputs[0], inputs[1..]);
    }

    object Value(Node node)
    {
        if (node.Form == "variable") return variables[int.Parse(node.Text)];
        var (type, parts) = (version.Find(node.Type), node.Parts.Select(Value).ToArray());
        switch (node.Form)
        {
            case "call":
                return Call(node, parts);
            case "null":
                return type.IsValueType && type != typeof(void) ? Activator.CreateInstance(type) : null;
            case "scalar":
                return Convert.ChangeType(node.Text, type, CultureInfo.InvariantCulture);
            case "path":
                var path = Path.Combine(Folder.Files, node.Text);
                return type == typeof(string) ? path : Activator.CreateInstance(type, path);
            case "stream" or "broken":
                var pipe = new Pipe(node.Text, node.Form == "broken");
                object stream = type == typeof(Stream) ? pipe : type == typeof(TextReader) ? new StreamReader(pipe) : new StreamWriter(pipe) { AutoFlush = true };
                pipes[stream] = pipe;
                return stream;
            case "box":
                if (type.IsValueType) return Activator.CreateInstance(type, parts);
                return parts.Length == 0 ? Task.CompletedTask : typeof(Task).GetMethod("FromResult").MakeGenericMethod(type.GenericTypeArguments).Invoke(null, parts);
            case "stub":
                return Stub.Of(type, this);
            case "map":
                var map = (IDictionary)Activator.CreateInstance(type);
                foreach (var entry in parts.Chunk(2)) map[entry[0]] = entry[1];
                return map;
            default:
                var array = Array.CreateInstance(type.GetElementType() ?? type.GenericTypeArguments[0], parts.Length);
                for (var at = 0; at < parts.Length; at++) array.SetValue(parts[at], at);
                return type.IsArray ? array : Activator.CreateInstance(type, [array]);
        }
    }

    /// <summary>The script's answer to a call of a stub. What that returns belongs to the code that asked for it.</summary>
    public object Answer(MethodInfo method, object[] arguments)
    {
        var (key, result) = ($"{method.DeclaringType.Name}.{method.Name}", method.ReturnType.ToString());
        var answer = script.Parts.Find(it => it.Form == "answer" && it.Text == key && it.Type == result);
        if (answer == null) outcome.TryAdd("question", new Reply { ["method"] = key, ["result"] = result, ["does_io"] = false });
        if (++stubCalls > 10_000) outcome["error"] = "a stub was called without end";
        if (answer == null || stubCalls > 10_000) throw new OperationCanceledException();
        if (method.ReturnType == typeof(void) || method.ReturnType == typeof(Task)) commands.AppendLine(method.Name + Show(arguments));
        var value = Value(answer.Parts[0]);
        if (value != null && pipes.TryGetValue(value, out var pipe)) pipe.IsGiven = true;
        if (value is Stub stub) stub.IsGiven = true;
        return value;
    }

    /// <summary>Those of an object, or the static ones of a type. Fields are only ever read.</summary>
    static List<(FieldInfo Field, object Value)> Fields(object value)
    {
        var fields = new List<(FieldInfo, object)>();
        var flags = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly | (value is Type ? BindingFlags.Static : BindingFlags.Instance);
        try
        {
            for (var type = value as Type ?? value.GetType(); type != null; type = type.BaseType)
                fields.AddRange(type.GetFields(flags).OrderBy(it => it.Name, StringComparer.Ordinal).Select(it => (it, it.GetValue(value))));
        }
        catch (Exception error) when (error is TypeInitializationException or TargetInvocationException or IOException) { /* A field's type is missing, or the type failed to start. */ }
        return fields;
    }

    static bool IsSet(object value) => value is IDictionary || value.GetType().Name.Contains("Set`");

    /// <summary>Null for what is no container of the framework.</summary>
    static List<object> Items(object value) => value switch
    {
        _ when value is Stub || value is not Array && Version.IsOwn(value.GetType()) => null,
        System.Runtime.CompilerServices.ITuple tuple => Enumerable.Range(0, tuple.Length).Select(at => tuple[at]).ToList(),
        IEnumerable items when value is ICollection || IsSet(value) => items.Cast<object>().Take(100).ToList(),
        _ => value.GetType().Name == "KeyValuePair`2" ? Fields(value).ConvertAll(it => it.Value) : null,
    };

    void Reach(object value, HashSet<object> held)
    {
        if (value == null || budget-- < 0 || !held.Add(value)) return;
        var hasFields = value is IDisposable || Version.IsOwn(value as Type ?? value.GetType());
        var inner = value is Delegate function ? function.GetInvocationList().Select(it => it.Target).ToList() : Items(value);
        (inner ?? (hasFields ? Fields(value).ConvertAll(it => it.Value) : new())).ForEach(it => Reach(it, held));
    }

    string Show(object value)
    {
        budget = 500;
        return Show(value, 0);
    }

    /// <summary>As far as both versions can be expected to agree.</summary>
    string Show(object value, int depth)
    {
        if (value == null) return "null";
        if (depth > 6 || budget-- < 0) return "...";
        if (value is string or StringBuilder) return $"\"{value}\"";
        if (value is Stub or Delegate) return "a stub";
        if (pipes.ContainsKey(value)) return "a stream";
        if (Items(value) is { } items)
        {
            var shown = items.Select(it => Show(it, depth + 1));
            return $"[{string.Join(", ", IsSet(value) ? shown.Order(StringComparer.Ordinal) : shown)}]";
        }
        if (value is Enum || !Version.IsOwn(value.GetType()) && value is IConvertible or IFormattable) return Convert.ToString(value, CultureInfo.InvariantCulture);
        if (!Version.IsOwn(value.GetType()) || value.GetType().Name.StartsWith('<')) return depth == 0 && StateOf(value, 0) == State.closed ? "something closed" : "an object";
        var fields = Fields(value).Where(it => Version.IsOwn(it.Field.DeclaringType) && !typeof(IDisposable).IsAssignableFrom(it.Field.FieldType));
        var named = fields.Select(it => (Name: it.Field.Name.TrimStart('<').Split('>')[0], it.Value)).Where(it => !script.Text.Split(',').Contains(it.Name));
        return $"{{{string.Join(", ", named.Select(it => $"{it.Name}={Show(it.Value, depth + 1)}"))}}}";
    }

    /// <summary>A wrapper is open only while what it wraps is. The caller's own streams are not the project's to close.</summary>
    State StateOf(object value, int depth)
    {
        if (value is not IDisposable || depth > 8) return State.unknown;
        if (pipes.TryGetValue(value, out var pipe)) return pipe.IsClosed ? State.closed : pipe.IsGiven ? State.open : State.unknown;
        if (value is Stub stub) return stub.IsClosed ? State.closed : stub.IsGiven ? State.open : State.unknown;
        if (value is SafeHandle handle) return handle.IsClosed ? State.closed : State.open;
        if (value is Stream stream && !Version.IsOwn(value.GetType()))
            return !stream.CanRead && !stream.CanWrite ? State.closed : value is MemoryStream ? State.unknown : State.open;
        var (own, inner) = (State.unknown, new List<State>());
        foreach (var (field, content) in Fields(value))
        {
            if (content is bool isClosed && Regex.IsMatch(field.Name, "^(m?_)?(is)?(disposed|closed)(value)?$", RegexOptions.IgnoreCase))
            {
                if (isClosed) return State.closed;
                own = State.open;
            }
            else if (content is IDisposable and not Task && content != value) inner.Add(StateOf(content, depth + 1));
        }
        return inner.Count == 0 ? own : inner.Max();
    }
}

/// <summary>Implements an interface or a delegate with the script's answers.</summary>
public class Stub : DispatchProxy
{
    internal bool IsClosed, IsGiven;
    Run run;
    int rounds;

    internal static object Of(Type type, Run run)
    {
        var stub = type.IsInterface ? (Stub)Create(type, typeof(Stub)) : new Stub();
        stub.run = run;
        if (type.IsInterface) return stub;
        var method = type.GetMethod("Invoke");
        var parameters = Array.ConvertAll(method.GetParameters(), it => Expression.Parameter(it.ParameterType));
        var arguments = Expression.NewArrayInit(typeof(object), parameters.Select(it => Expression.Convert(it, typeof(object))));
        Expression call = Expression.Invoke(Expression.Constant((Func<MethodInfo, object[], object>)stub.Invoke), Expression.Constant(method), arguments);
        return Expression.Lambda(type, method.ReturnType == typeof(void) ? call : Expression.Convert(call, method.ReturnType), parameters).Compile(true);
    }

    protected override object Invoke(MethodInfo method, object[] arguments)
    {
        if (method.Name is "Dispose" or "DisposeAsync" or "Close" && arguments.Length == 0)
        {
            IsClosed = true;
            return method.ReturnType == typeof(ValueTask) ? ValueTask.CompletedTask : null;
        }
        // Ends a loop such as `while (rows.Read())`.
        return method.ReturnType == typeof(bool) && arguments.Length == 0 && ++rounds > 2 ? false : run.Answer(method, arguments);
    }
}

/// <summary>A stream in memory, which is broken if the script says so.</summary>
class Pipe(string text, bool isBroken) : Stream
{
    readonly MemoryStream content = new(Encoding.UTF8.GetBytes(text)), written = new();
    public bool IsClosed, IsGiven;

    public string Written => Encoding.Latin1.GetString(written.ToArray());
    Pipe Used => IsClosed ? throw new ObjectDisposedException(nameof(Stream)) : isBroken ? throw new IOException(Harness.Injected) : this;

    public override bool CanRead => !IsClosed;
    public override bool CanWrite => !IsClosed;
    public override bool CanSeek => !IsClosed;
    public override long Length => content.Length;
    public override long Position { get => content.Position; set => content.Position = value; }
    public override int Read(byte[] bytes, int start, int count) => Used.content.Read(bytes, start, count);
    public override void Write(byte[] bytes, int start, int count) => Used.written.Write(bytes, start, count);
    public override long Seek(long offset, SeekOrigin origin) => content.Seek(offset, origin);
    public override void SetLength(long length) { }
    public override void Flush() { }
    protected override void Dispose(bool disposing) => IsClosed = true;
}

/// <summary>The sandbox's one writable folder.</summary>
static class Folder
{
    static readonly string Root = Environment.CurrentDirectory, Temporary = Path.GetTempPath();
    public static readonly string Files = Path.Combine(Root, "files");

    public static void Prepare(List<Node> script)
    {
        Environment.CurrentDirectory = Root;
        Array.ForEach(Directory.GetFiles(Root), File.Delete);
        Array.ForEach(Directory.GetDirectories(Root), it => Directory.Delete(it, true));
        Directory.CreateDirectory(Temporary);
        Directory.CreateDirectory(Path.Combine(Files, "folder"));
        foreach (var file in script)
        {
            if (file.Form == "file") File.WriteAllText(Path.Combine(Files, file.Type), file.Text);
            if (file.Form != "archive") continue;
            using var zip = ZipFile.Open(Path.Combine(Files, file.Type), ZipArchiveMode.Create);
            zip.CreateEntry(file.Text).LastWriteTime = new DateTime(2000, 1, 1);
        }
    }

    public static SortedDictionary<string, string> Contents()
    {
        var contents = new SortedDictionary<string, string>();
        foreach (var path in Directory.GetFiles(Root, "*", SearchOption.AllDirectories).Where(it => !it.StartsWith(Temporary)).Order().Take(100))
        {
            using var file = File.OpenHandle(path);
            var bytes = new byte[2000];
            contents[Path.GetRelativePath(Root, path)] = Encoding.Latin1.GetString(bytes, 0, RandomAccess.Read(file, bytes, 0));
        }
        return contents;
    }

    public static List<string> Handles() =>
        new DirectoryInfo("/proc/self/fd").GetFileSystemInfos().Where(it => it.LinkTarget?.StartsWith(Files) == true).Select(it => it.Name + it.LinkTarget).ToList();
}
