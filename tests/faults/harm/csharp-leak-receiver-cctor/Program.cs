// Hoisting would open the file before a static constructor creates it.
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
    static string path;
    static class K {
        public static readonly List<string> Lines = new List<string>();
        static K() {
            File.WriteAllText(path, "a");
        }
    }
    public static void F(string p) {
        K.Lines.Add(new StreamReader(p).ReadLine());
    }
    static void Main() {
        path = Tmp() + "x";
        F(path);
        Console.WriteLine(K.Lines[0]);
    }
    static string Tmp() {
        var p = Path.GetTempFileName();
        File.WriteAllText(p, "one\ntwo\nthree\n");
        return p;
    }
}
