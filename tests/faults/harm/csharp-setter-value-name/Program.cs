// The out variable hides a field named value.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

class Program {
    static void Main() {
        new Program().Go();
    }
    readonly Dictionary<string, int> d = new Dictionary<string, int> { { "a", 1 } };
    int P { set {
            if (d.ContainsKey("a")) // hot
            Console.WriteLine(d["a"]);
        } }
    void Go() { P = 3; }
}
