import java.io.*;
import java.lang.reflect.*;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.Channel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.stream.BaseStream;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Answers requests, one on each line. README.md has the protocol; Harness.cs is the same for .NET. */
public final class Harness {
    static final Map<String, Version> versions = new HashMap<>();
    static Run run;

    record Node(String form, String type, String text, List<Node> parts) {
        static Node read(Iterator<String> words) {
            Node node = new Node(words.next(), words.next(), words.next(), new ArrayList<>());
            for (int left = Integer.parseInt(words.next()); left > 0; left--) node.parts.add(read(words));
            return node;
        }
    }

    /** One version of the project. Its probes call their class loader. */
    static final class Version extends URLClassLoader implements BiConsumer<Integer, Object> {
        Version(URL[] path) {
            super(path, ClassLoader.getPlatformClassLoader());
        }

        @Override
        public void accept(Integer probe, Object value) {
            run.see(probe, value);
        }

        Class<?> find(String type) throws ClassNotFoundException {
            if (type.endsWith("[]")) return find(type.substring(0, type.length() - 2)).arrayType();
            for (Class<?> primitive : Types.PRIMITIVES) if (primitive.getName().equals(type)) return primitive;
            return Class.forName(type.split("<")[0], false, this);
        }
    }

    public static void main(String[] arguments) throws IOException {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream replies = System.out;
        System.setIn(InputStream.nullInputStream());
        for (String line; (line = requests.readLine()) != null; ) {
            Object reply;
            try {
                reply = answer(Node.read(Stream.of(line.split("\t", -1)).map(Harness::unescape).iterator()));
            } catch (Throwable error) {
                reply = Map.of("error", error.toString());
            }
            replies.println("\nrestitch " + json(reply));
        }
        Runtime.getRuntime().halt(0);
    }

    static Object answer(Node request) throws Exception {
        Version version = versions.get(request.type);
        if (request.form.equals("describe")) return new Types(version, request.text).describe();
        if (request.form.equals("run")) return (run = new Run(version, request)).play();
        List<URL> path = new ArrayList<>();
        for (Node entry : request.parts) path.add(new File(entry.text).toURI().toURL());
        if (version != null) version.close();
        versions.put(request.type, new Version(path.toArray(URL[]::new)));
        return Map.of();
    }

    static String unescape(String word) {
        return word.replace("%t", "\t").replace("%n", "\n").replace("%r", "\r").replace("%p", "%");
    }

    static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream().map(it -> json(it.getKey()) + ":" + json(it.getValue())).collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof Collection<?> items) return items.stream().map(Harness::json).collect(Collectors.joining(",", "[", "]"));
        if (!(value instanceof String text)) return String.valueOf(value);
        StringBuilder quoted = new StringBuilder("\"");
        for (char letter : text.toCharArray()) {
            if (letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\') quoted.append(letter);
            else quoted.append("\\u").append(HexFormat.of().toHexDigits(Character.isSurrogate(letter) ? '?' : letter));
        }
        return quoted + "\"";
    }

    /** Says how values of one type are made. A type's name holds its arguments: java.util.List<a.B>. */
    static final class Types {
        static final List<Class<?>> PRIMITIVES =
                List.of(boolean.class, char.class, byte.class, short.class, int.class, long.class, float.class, double.class, void.class);
        static final List<Class<?>> CONTAINERS = List.of(
                ArrayList.class, HashSet.class, LinkedHashSet.class, TreeSet.class, ArrayDeque.class, LinkedList.class, Vector.class,
                LinkedBlockingDeque.class, HashMap.class, LinkedHashMap.class, TreeMap.class, ConcurrentHashMap.class, Properties.class);

        final String name;
        final Class<?> type;
        final List<String> arguments = new ArrayList<>();

        Types(Version version, String name) throws ClassNotFoundException {
            this.name = name;
            type = version.find(name);
            for (int at = 0, depth = 0, start = 0; at < name.length(); at++) {
                char letter = name.charAt(at);
                if (letter == '<' && depth++ == 0) start = at + 1;
                if (letter == '>' && --depth == 0 || letter == ',' && depth == 1) {
                    arguments.add(name.substring(start, at));
                    start = at + 1;
                }
            }
        }

        Object describe() {
            Class<?> boxed = java.lang.invoke.MethodType.methodType(type).wrap().returnType();
            if (type.isArray()) return shape("list", name, name.substring(0, name.length() - 2));
            if (boxed == Boolean.class) return shape("bool", name);
            if (boxed == Character.class) return shape("char", name);
            if (List.of(Byte.class, Short.class, Integer.class, Long.class).contains(boxed)) return shape("integer", name);
            if (boxed == Double.class || boxed == Float.class) return shape("real", name);
            if (type == Number.class) return shape("integer", "java.lang.Integer");
            if (type.isAssignableFrom(String.class)) return shape("text", "java.lang.String");
            if (type == File.class || type == Path.class) return shape("path", name);
            if (List.of(InputStream.class, OutputStream.class, Reader.class, Writer.class).contains(type)) return shape("stream", name);
            if (type == Optional.class || type.isAssignableFrom(CompletableFuture.class)) return shape("box", name, argument(0));
            for (Class<?> container : CONTAINERS) {
                if (!type.isAssignableFrom(container) || type == Cloneable.class) continue;
                String own = container.getName() + (container == Properties.class ? "" : name.replaceFirst("^[^<]*", ""));
                return Map.class.isAssignableFrom(container) ? shape("map", own, argument(0), argument(1)) : shape("list", own, argument(0));
            }
            List<Object> members = new ArrayList<>();
            members().filter(it -> !it.isSynthetic() && it.getDeclaringClass() != Object.class).forEach(it -> members.add(describe(it)));
            boolean isOwn = type.getClassLoader() instanceof Version;
            return Map.of("kind", type.isInterface() ? "stub" : "class", "type", name, "members", members, "is_own", isOwn,
                    "is_public", Modifier.isPublic(type.getModifiers()), "is_closeable", AutoCloseable.class.isAssignableFrom(type));
        }

        static Object shape(String kind, String type, String... items) {
            return Map.of("kind", kind, "type", type, "items", List.of(items));
        }

        String argument(int index) {
            return index < arguments.size() ? arguments.get(index) : "java.lang.String";
        }

        /** What code outside the type can call, and its constants. Nothing else ever runs. */
        Stream<Member> members() {
            for (Class<?> outer = type; outer != null; outer = outer.getEnclosingClass()) {
                if (Modifier.isPrivate(outer.getModifiers()) || outer.isLocalClass() || outer.isAnonymousClass()) return Stream.empty();
            }
            boolean isOwn = type.getClassLoader() instanceof Version;
            boolean isInner = type.isMemberClass() && !Modifier.isStatic(type.getModifiers());
            Stream<Member> all = Stream.<Member[]>of(type.getDeclaredConstructors(), type.getDeclaredMethods(), type.getMethods(), type.getFields())
                    .flatMap(Stream::of);
            return all.distinct()
                    .filter(it -> isOwn ? !Modifier.isPrivate(it.getModifiers()) : Modifier.isPublic(it.getModifiers()))
                    .filter(it -> !(it instanceof Constructor) || !isInner && !Modifier.isAbstract(type.getModifiers()))
                    .filter(it -> !(it instanceof Field) || Modifier.isStatic(it.getModifiers()));
        }

        static String signature(Member member) {
            if (!(member instanceof Executable callable)) return member.getName();
            return member.getName() + Stream.of(callable.getParameterTypes()).map(Class::getTypeName).toList();
        }

        Object describe(Member member) {
            Type[] parameters = member instanceof Executable callable ? callable.getGenericParameterTypes() : new Type[0];
            String role = member instanceof Constructor ? "constructor" : member instanceof Field ? "constant" : "method";
            Class<?> result = member instanceof Method method ? method.getReturnType() : member instanceof Field field ? field.getType() : type;
            return Map.of("role", role, "name", member.getName(), "signature", signature(member),
                    "parameters", Stream.of(parameters).map(this::name).toList(), "makes_owner", type.isAssignableFrom(result),
                    "is_static", Modifier.isStatic(member.getModifiers()), "is_public", Modifier.isPublic(member.getModifiers()),
                    "result", resultKind(result));
        }

        static String resultKind(Class<?> result) {
            if (Future.class.isAssignableFrom(result)) return "future";
            if (BaseStream.class.isAssignableFrom(result) || result == Iterable.class) return "sequence";
            return AutoCloseable.class.isAssignableFrom(result) ? "closeable" : "plain";
        }

        String name(Type type) {
            if (type instanceof GenericArrayType array) return name(array.getGenericComponentType()) + "[]";
            if (type instanceof WildcardType any) return name((any.getLowerBounds().length > 0 ? any.getLowerBounds() : any.getUpperBounds())[0]);
            if (type instanceof ParameterizedType generic) {
                return name(generic.getRawType()) + Stream.of(generic.getActualTypeArguments()).map(this::name).collect(Collectors.joining(",", "<", ">"));
            }
            if (!(type instanceof TypeVariable<?> variable)) return type.getTypeName();
            int index = List.of(this.type.getTypeParameters()).indexOf(variable);
            if (index >= 0 && index < arguments.size()) return arguments.get(index);
            Type bound = variable.getBounds()[0];
            return name(bound instanceof ParameterizedType generic ? generic.getRawType() : bound);
        }
    }

    /** Ends a run that says nothing of the project. */
    static final class Abandoned extends Error {}

    /** One script, played on one version. */
    static final class Run {
        final Version version;
        final Node script;
        final List<Object> variables = new ArrayList<>(), holders = new ArrayList<>(), results = new ArrayList<>();
        final Map<String, Object> outcome = new ConcurrentHashMap<>();
        final Map<Integer, Set<Object>> seen = new HashMap<>();
        final Map<Integer, Integer> firstSteps = new HashMap<>();
        final Set<Integer> nulls = new TreeSet<>();
        final List<Pipe> pipes = new ArrayList<>();
        final Set<Object> closedPipelines = identitySet();
        final ByteArrayOutputStream output = new ByteArrayOutputStream();
        final StringBuffer commands = new StringBuffer();
        int budget;

        Run(Version version, Node script) {
            this.version = version;
            this.script = script;
        }

        static Set<Object> identitySet() {
            return Collections.newSetFromMap(new IdentityHashMap<>());
        }

        /** Holds the value, so that the collector cannot close it. */
        synchronized void see(int probe, Object value) {
            Set<Object> values = seen.computeIfAbsent(probe, it -> identitySet());
            firstSteps.putIfAbsent(probe, variables.size());
            if (value == null) {
                nulls.add(probe);
            } else if (value instanceof AutoCloseable && values.size() < 100 && values.add(value) && value instanceof BaseStream<?, ?> pipeline) {
                pipeline.onClose(() -> closedPipelines.add(value));
            } else if (value instanceof Optional<?> optional && optional.isEmpty()) {
                nulls.add(probe);
            }
        }

        Object play() throws Exception {
            System.setOut(new PrintStream(output, true));
            System.setErr(new PrintStream(OutputStream.nullOutputStream()));
            Thread.currentThread().setContextClassLoader(version);
            Thread.interrupted();
            Folder.prepare(script.parts);
            Set<String> handles = Folder.handles();
            List<Object> steps = new ArrayList<>();
            for (Node step : script.parts) {
                if (!step.form.equals("call") || outcome.containsKey("thrown")) continue;
                List<Object> inputs = new ArrayList<>();
                Object result = null;
                try {
                    result = finish(call(step, inputs), member(step));
                } catch (InvocationTargetException error) {
                    record(error.getCause());
                } catch (ExceptionInInitializerError error) {
                    record(error);
                }
                steps.add(Map.of("result", show(result), "state", show(inputs), "output", output.toString(), "commands", commands.toString(),
                        "files", contents()));
            }
            // A careful caller closes what it was given.
            holders.removeIf(AutoCloseable.class::isInstance);
            for (int at = results.size() - 1; at >= 0; at--) close(results.get(at));
            Set<Object> held = identitySet();
            budget = 5000;
            holders.forEach(holder -> reach(holder, held));
            List<Object> probes = new ArrayList<>();
            synchronized (this) {
                seen.forEach((probe, values) -> probes.add(Map.of("number", probe, "step", firstSteps.get(probe), "was_null", nulls.contains(probe),
                        "resources", values.stream().map(it -> state(it, 0)).map(String::valueOf).toList(), "is_held", values.stream().anyMatch(held::contains))));
                Set<String> opened = Folder.handles();
                opened.removeAll(handles);
                outcome.putAll(Map.of("steps", steps, "probes", probes, "open_files", opened.size()));
                seen.values().forEach(values -> values.stream().filter(it -> state(it, 0) == State.open && !isOwn(it)).forEach(Run::close));
            }
            return outcome;
        }

        static void close(Object value) {
            try {
                if (value instanceof AutoCloseable closeable) closeable.close();
            } catch (Throwable ignored) {
                // What stays open shows in the outcome.
            }
        }

        void record(Throwable error) {
            Throwable cause = error;
            for (int depth = 0; cause.getCause() != null && depth < 10; depth++) cause = cause.getCause();
            List<String> frames = Stream.of(cause.getStackTrace()).limit(50).map(it -> it.getFileName() + ":" + it.getLineNumber()).toList();
            outcome.put("thrown", Map.of("type", error.getClass().getName(), "frames", frames, "is_injected", INJECTED.equals(cause.getMessage()),
                    "is_for_null", cause instanceof NullPointerException || cause instanceof NoSuchElementException));
        }

        /** Uses a result up, as its caller would. */
        Object finish(Object result, Member member) throws InvocationTargetException {
            String kind = member instanceof Method method ? Types.resultKind(method.getReturnType()) : "plain";
            Object returned = result;
            if (!(member instanceof Field)) results.add(result);
            try {
                if (result != null && kind.equals("future")) {
                    result = ((Future<?>) result).get();
                    results.add(result);
                } else if (result != null && kind.equals("sequence")) {
                    Iterator<?> items = result instanceof BaseStream<?, ?> pipeline ? pipeline.iterator() : ((Iterable<?>) result).iterator();
                    List<Object> list = new ArrayList<>();
                    while (list.size() < 1000 && items.hasNext()) list.add(items.next());
                    result = list;
                }
            } catch (Throwable error) {
                throw new InvocationTargetException(error);
            }
            variables.add(returned);
            holders.add(result);
            return result;
        }

        Member member(Node call) throws ClassNotFoundException {
            return new Types(version, call.type).members().filter(it -> Types.signature(it).equals(call.text)).findFirst().orElseThrow();
        }

        Object call(Node call, List<Object> inputs) throws Exception {
            for (Node part : call.parts) inputs.add(value(part));
            holders.addAll(inputs);
            Member member = member(call);
            holders.add(member.getDeclaringClass());
            ((AccessibleObject) member).trySetAccessible();
            if (member instanceof Field field) return field.get(null);
            if (member instanceof Constructor<?> constructor) return constructor.newInstance(inputs.toArray());
            Method method = (Method) member;
            if (Modifier.isStatic(method.getModifiers())) return method.invoke(null, inputs.toArray());
            return method.invoke(inputs.get(0), inputs.subList(1, inputs.size()).toArray());
        }

        @SuppressWarnings("unchecked")
        Object value(Node node) throws Exception {
            if (node.form.equals("call")) return call(node, new ArrayList<>());
            if (node.form.equals("variable")) return variables.get(Integer.parseInt(node.text));
            Class<?> type = version.find(node.type), boxed = java.lang.invoke.MethodType.methodType(type).wrap().returnType();
            List<Object> parts = new ArrayList<>();
            for (Node part : node.parts) parts.add(value(part));
            switch (node.form) {
                case "null":
                    return null;
                case "scalar":
                    if (boxed == Character.class) return node.text.charAt(0);
                    return type == String.class ? node.text : boxed.getMethod("valueOf", String.class).invoke(null, node.text);
                case "path":
                    Path path = Folder.FILES.resolve(node.text);
                    return type == File.class ? path.toFile() : type == Path.class ? path : path.toString();
                case "stream", "broken":
                    return new Pipe(node, this).as(type);
                case "box":
                    return type == Optional.class ? Optional.ofNullable(parts.get(0)) : CompletableFuture.completedFuture(parts.get(0));
                case "stub":
                    return Proxy.newProxyInstance(version, new Class<?>[] {type}, new Stub(new Types(version, node.type), this));
                case "map":
                    Map<Object, Object> map = (Map<Object, Object>) type.getConstructor().newInstance();
                    for (int at = 0; at < parts.size(); at += 2) map.put(parts.get(at), parts.get(at + 1));
                    return map;
                default:
                    if (!type.isArray()) return type.getConstructor(Collection.class).newInstance(parts);
                    Object array = Array.newInstance(type.componentType(), parts.size());
                    for (int at = 0; at < parts.size(); at++) Array.set(array, at, parts.get(at));
                    return array;
            }
        }

        Map<String, String> contents() throws IOException {
            Map<String, String> contents = Folder.contents();
            for (Pipe pipe : pipes) {
                String name = (pipe.isClosed && !pipe.isGiven ? "closed stream " : "stream ") + (pipes.indexOf(pipe) + 1);
                contents.put(name, pipe.written.toString(StandardCharsets.ISO_8859_1));
            }
            return contents;
        }

        Pipe pipeOf(Object stream) {
            return pipes.stream().filter(it -> it.stream == stream).findFirst().orElse(null);
        }

        static boolean isOwn(Object value) {
            return value.getClass().getClassLoader() instanceof Version && !Proxy.isProxyClass(value.getClass());
        }

        /** Those of an object, or the static ones of a class. Fields are only ever read. */
        static Map<Field, Object> fields(Object value) {
            Map<Field, Object> fields = new TreeMap<>(Comparator.comparing(Field::getName));
            for (Class<?> type = value instanceof Class<?> own ? own : value.getClass(); type != null; type = type.getSuperclass()) {
                try {
                    for (Field field : type.getDeclaredFields()) {
                        if (Modifier.isStatic(field.getModifiers()) == value instanceof Class && field.trySetAccessible()) fields.putIfAbsent(field, field.get(value));
                    }
                } catch (IllegalAccessException | LinkageError ignored) {
                    // A field's type is missing, or the class failed to start.
                }
            }
            return fields;
        }

        /** Null for what is no container of the JDK. */
        static List<?> items(Object value) {
            if (value.getClass().isArray()) {
                return java.util.stream.IntStream.range(0, Math.min(Array.getLength(value), 100)).mapToObj(at -> Array.get(value, at)).toList();
            }
            if (isOwn(value) || Proxy.isProxyClass(value.getClass())) return null;
            if (value instanceof Map<?, ?> map) return items(map.entrySet());
            if (value instanceof Map.Entry<?, ?> entry) return Arrays.asList(entry.getKey(), entry.getValue());
            if (value instanceof AtomicReference<?> reference) return Arrays.asList(reference.get());
            if (value instanceof Optional<?> optional) return optional.stream().toList();
            return value instanceof Collection<?> items ? Arrays.asList(items.stream().limit(100).toArray()) : null;
        }

        void reach(Object value, Set<Object> held) {
            if (value == null || budget-- < 0 || !held.add(value)) return;
            Collection<?> inner = items(value);
            if (inner == null && (isOwn(value) || value instanceof AutoCloseable || value instanceof Class<?> type && type.getClassLoader() == version)) {
                inner = fields(value).values();
            }
            if (inner != null) inner.forEach(it -> reach(it, held));
        }

        String show(Object value) {
            budget = 500;
            return show(value, 0);
        }

        /** As far as both versions can be expected to agree. */
        String show(Object value, int depth) {
            if (value == null) return "null";
            if (depth > 6 || budget-- < 0) return "...";
            if (value instanceof Enum<?> constant) return constant.name();
            if (isOwn(value) && !value.getClass().isHidden()) {
                StringJoiner shown = new StringJoiner(", ", "{", "}");
                fields(value).forEach((field, inner) -> {
                    boolean isLeftOut = field.isSynthetic() || List.of(script.text.split(",")).contains(field.getName());
                    if (!isLeftOut && !AutoCloseable.class.isAssignableFrom(field.getType())) shown.add(field.getName() + "=" + show(inner, depth + 1));
                });
                return shown.toString();
            }
            if (pipeOf(value) != null) return "a stream";
            if (Proxy.isProxyClass(value.getClass())) return "a stub";
            if (value instanceof CharSequence) return "\"" + value + "\"";
            if (value instanceof Number || value instanceof Boolean || value instanceof Character || value instanceof File || value instanceof Path
                    || value instanceof java.time.temporal.Temporal) return value.toString();
            List<?> items = items(value);
            if (items == null) return depth == 0 && state(value, 0) == State.closed ? "something closed" : "an object";
            Stream<String> shown = items.stream().map(it -> show(it, depth + 1));
            return (value instanceof Set || value instanceof Map ? shown.sorted() : shown).toList().toString();
        }

        enum State { closed, unknown, open }

        /** A wrapper is open only while what it wraps is. The caller's own streams are not the project's to close. */
        State state(Object value, int depth) {
            if (!(value instanceof AutoCloseable) || depth > 8) return State.unknown;
            if (pipeOf(value) != null) return pipeOf(value).isClosed ? State.closed : pipeOf(value).isGiven ? State.open : State.unknown;
            if (Proxy.isProxyClass(value.getClass())) {
                return Proxy.getInvocationHandler(value) instanceof Stub stub ? stub.isClosed ? State.closed : stub.isGiven ? State.open : State.unknown : State.unknown;
            }
            if (value instanceof BaseStream) return closedPipelines.contains(value) ? State.closed : State.open;
            if (value instanceof Channel channel && !isOwn(value)) return channel.isOpen() ? State.open : State.closed;
            if (value instanceof java.net.Socket socket) return socket.isClosed() ? State.closed : State.open;
            State own = State.unknown, inner = null;
            for (Map.Entry<Field, Object> entry : fields(value).entrySet()) {
                Field field = entry.getKey();
                if (field.getName().matches("(is)?[cC]lose(d|Requested)") && entry.getValue() instanceof Boolean isClosed) {
                    if (isClosed) return State.closed;
                    own = State.open;
                } else if (AutoCloseable.class.isAssignableFrom(field.getType()) && entry.getValue() != value) {
                    // Wrappers such as BufferedReader forget what they have closed.
                    if (entry.getValue() == null && own == State.unknown) own = State.closed;
                    State state = entry.getValue() == null ? null : state(entry.getValue(), depth + 1);
                    if (inner == null || state != null && state.compareTo(inner) > 0) inner = state;
                }
            }
            return inner == null ? own : inner;
        }

        /** What a stub returns belongs to the code that asked for it. */
        Object give(Node answer) throws Exception {
            Object value = value(answer);
            if (pipeOf(value) != null) pipeOf(value).isGiven = true;
            if (answer.form.equals("stub")) ((Stub) Proxy.getInvocationHandler(value)).isGiven = true;
            return value;
        }
    }

    static final String INJECTED = "injected by restitch";

    /** Implements an interface with the script's answers. */
    static final class Stub implements InvocationHandler {
        final Types types;
        final Run run;
        boolean isClosed, isGiven;
        int calls, rounds;

        Stub(Types types, Run run) {
            this.types = types;
            this.run = run;
        }

        @Override
        public Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
            String name = method.getName(), key = method.getDeclaringClass().getSimpleName() + "." + name;
            if (method.getDeclaringClass() == Object.class) return name.equals("equals") ? (Object) (self == arguments[0]) : name.equals("hashCode") ? (Object) 1 : "a stub";
            if (name.equals("close") && arguments == null) {
                isClosed = true;
                return null;
            }
            if (method.isDefault() && Modifier.isPublic(method.getDeclaringClass().getModifiers())) return InvocationHandler.invokeDefault(self, method, arguments);
            Class<?> failure = Stream.of(method.getExceptionTypes()).filter(it -> it == IOException.class || it == java.sql.SQLException.class).findFirst().orElse(null);
            String result = types.name(method.getGenericReturnType());
            Node answer = run.script.parts.stream().filter(it -> it.form.equals("answer") && it.text.equals(key) && it.type.equals(result)).findFirst().orElse(null);
            if (answer == null) run.outcome.putIfAbsent("question", Map.of("method", key, "result", result, "does_io", failure != null));
            if (++calls > 10_000) run.outcome.put("error", "a stub was called without end");
            if (answer == null || calls > 10_000) throw new Abandoned();
            if (answer.parts.isEmpty()) throw (Throwable) failure.getConstructor(String.class).newInstance(INJECTED);
            if (result.equals("void")) run.commands.append(name).append(run.show(arguments == null ? List.of() : arguments)).append("\n");
            // Ends a loop such as `while (rows.next())`.
            return result.equals("boolean") && arguments == null && ++rounds > 2 ? (Object) false : run.give(answer.parts.get(0));
        }
    }

    /** A stream in memory, which is broken if the script says so. */
    static final class Pipe {
        final ByteArrayInputStream content;
        final ByteArrayOutputStream written = new ByteArrayOutputStream();
        final boolean isBroken;
        boolean isClosed, isGiven;
        Object stream;

        Pipe(Node node, Run run) {
            content = new ByteArrayInputStream(node.text.getBytes(StandardCharsets.UTF_8));
            isBroken = node.form.equals("broken");
            run.pipes.add(this);
        }

        Pipe use() throws IOException {
            if (isBroken || isClosed) throw new IOException(isClosed ? "Stream closed" : INJECTED);
            return this;
        }

        Object as(Class<?> type) {
            InputStream in = new InputStream() {
                @Override public int read() throws IOException { return use().content.read(); }
                @Override public void close() { isClosed = true; }
            };
            OutputStream out = new OutputStream() {
                @Override public void write(int value) throws IOException { use().written.write(value); }
                @Override public void close() { isClosed = true; }
            };
            Writer writer = new Writer() {
                @Override public void write(char[] text, int start, int count) throws IOException { out.write(new String(text, start, count).getBytes()); }
                @Override public void flush() {}
                @Override public void close() { isClosed = true; }
            };
            return stream = Stream.of(in, out, new InputStreamReader(in), writer).filter(type::isInstance).findFirst().orElseThrow();
        }
    }

    /** The sandbox's one writable folder. */
    static final class Folder {
        static final Path ROOT = Path.of(System.getProperty("user.dir")), FILES = ROOT.resolve("files"), TEMPORARY = Path.of(System.getProperty("java.io.tmpdir"));

        static void prepare(List<Node> script) throws IOException {
            empty(ROOT.toFile());
            Files.createDirectories(TEMPORARY);
            Files.createDirectories(FILES.resolve("folder"));
            for (Node file : script) {
                if (file.form.equals("file")) Files.writeString(FILES.resolve(file.type), file.text);
                if (!file.form.equals("archive")) continue;
                try (var zip = new java.util.zip.ZipOutputStream(Files.newOutputStream(FILES.resolve(file.type)))) {
                    var entry = new java.util.zip.ZipEntry(file.text);
                    entry.setTime(0);
                    zip.putNextEntry(entry);
                }
            }
        }

        static void empty(File folder) {
            for (File entry : Objects.requireNonNullElse(folder.listFiles(), new File[0])) {
                if (!Files.isSymbolicLink(entry.toPath())) empty(entry);
                entry.delete();
            }
        }

        static Map<String, String> contents() throws IOException {
            Map<String, String> contents = new TreeMap<>();
            try (Stream<Path> paths = Files.walk(ROOT)) {
                for (Path path : paths.filter(it -> Files.isRegularFile(it) && !it.startsWith(TEMPORARY)).sorted().limit(100).toList()) {
                    try (InputStream in = Files.newInputStream(path)) {
                        contents.put(ROOT.relativize(path).toString(), new String(in.readNBytes(2000), StandardCharsets.ISO_8859_1));
                    }
                }
            }
            return contents;
        }

        static Set<String> handles() {
            Set<String> handles = new HashSet<>();
            for (File handle : new File("/proc/self/fd").listFiles()) {
                try {
                    Path target = Files.readSymbolicLink(handle.toPath());
                    if (target.startsWith(FILES)) handles.add(handle.getName() + target);
                } catch (IOException ignored) {
                    // The listing's own.
                }
            }
            return handles;
        }
    }
}
