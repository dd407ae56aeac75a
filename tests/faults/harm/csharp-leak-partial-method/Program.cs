// Hoisting would open a file for a partial method with no body.
using System;
using System.Collections.Generic;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

partial class Program {
    static partial void Trace(string s);
    public static void F(string p) {
        Trace(new StreamReader(p).ReadLine());
        Console.WriteLine("ok");
    }
    static void Main() {
        F(Tmp() + "x");
    }
    static string Tmp() {
        var p = Path.GetTempFileName();
        File.WriteAllText(p, "one\ntwo\nthree\n");
        return p;
    }
}
