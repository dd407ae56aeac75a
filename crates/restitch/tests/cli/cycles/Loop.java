import java.io.*; import java.util.*; import java.util.regex.*; import java.util.stream.*; import java.util.concurrent.locks.*;
class Loop extends Loop.Inner implements Closeable {
  static class Inner extends Loop { }
  static final String A = Loop.B, B = Loop.A;
  final List<String> one = this.two, two = this.one;
  final Stream<String> s = this.t.filter(x -> true), t = this.s.map(x -> x);
  final Lock l = this.m, m = this.l;
  final Reader r = new BufferedReader(this.q), q = new BufferedReader(this.r);
  int n;
  Loop() { this(1); } Loop(int i) { this(); }
  Lock lock() { return other(); } Lock other() { return lock(); }
  Reader open() { return new BufferedReader(open()); }
  String get() { return n > 0 ? null : get(); }
  public void close() { close(); }
  public void a() { l.lock(); try { n++; } finally { l.unlock(); } }
  public void b() { lock().lock(); try { n++; } finally { lock().unlock(); } }
  public void c() { n++; c(); }
  int f(List<String> all, File file) throws IOException {
    String text = A;
    for (String x : all) {
      if (x.matches(A) || Pattern.compile(B).matcher(x).find()) n++;
      if (one.contains(x)) two.remove(0);
      if (s.count() > 0 && t.sorted().findFirst().isPresent()) n++;
      text += B + get().trim();
    }
    Reader in = new BufferedReader(r), own = new FileReader(file);
    own = new BufferedReader(own);
    Reader self = new BufferedReader(self); self.read();
    return in.read() + own.read() + open().read() + new Loop().n;
  }
}
