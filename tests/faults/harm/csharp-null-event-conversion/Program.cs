// A missing subscriber would skip a conversion.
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
    struct M {
        public static implicit operator M(int n) {
            if (n < 0) throw new ArgumentException();
            return default;
        }
    }
    class A {
        public event Action<M> E;
        public void F(int n) {
            E(n);
        }
    }
    static void Main() {
        try {
            new A().F(-1);
            Console.WriteLine("ok");
        } catch (ArgumentException) {
            Console.WriteLine("negative");
        }
    }
}
