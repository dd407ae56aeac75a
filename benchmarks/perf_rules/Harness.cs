using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;

/// <summary>Prints the runtime, then for each rule: bytes per call before and after, and each round's ratio.</summary>
static class Harness
{
    const int WarmUpRounds = 30;
    const int Rounds = 21;
    const long RoundNanos = 5_000_000;

    // The inputs. They are not readonly, so the compiler cannot fold them.
    static List<string> words = [];
    static List<string> prefixes = ["A", "B", "C", "D", "W", "X"];
    static Dictionary<string, int> counts = [];
    static ILogger log = NullLogger.Instance;
    static string line;
    static string wanted = "Word500";
    static int limit = 10;

    static void Main()
    {
        var random = new Random(1);
        for (var i = 0; i < 1000; i++)
        {
            words.Add("Word" + random.Next(2000));
            counts[words[i]] = i;
        }
        line = string.Join(",", words.Take(12));
        Console.WriteLine($".NET {Environment.Version.Major}");
        // The examples go here.
    }

    static void Compare<T>(string rule, Func<T> before, Func<T> after)
    {
        if (Show(before()) != Show(after()))
            throw new InvalidOperationException(rule + ": the results differ");
        Timer<T> slow = new(before), fast = new(after);
        var ratios = Enumerable.Range(0, WarmUpRounds + Rounds).Select(_ => slow.NanosPerCall() / fast.NanosPerCall()).ToList();
        Console.WriteLine($"{rule} {slow.BytesPerCall} {fast.BytesPerCall} {string.Join(" ", ratios.Skip(WarmUpRounds))}");
    }

    static string Show(object result) => result is IEnumerable items ? string.Join("|", items.Cast<object>()) : $"{result}";

    static long ThreadNanos()
    {
        var threadClock = OperatingSystem.IsMacOS() ? 16 : 3;
        var time = new long[2];
        if (clock_gettime(threadClock, time) != 0)
            throw new InvalidOperationException("the thread's CPU time cannot be read");
        return time[0] * 1_000_000_000 + time[1];
    }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, [Out] long[] time);

    sealed class Timer<T>(Func<T> code)
    {
        long _calls = 1;
        public T Sink;
        public long BytesPerCall;

        /// <summary>Doubles the number of calls until they fill a round.</summary>
        public double NanosPerCall()
        {
            for (; ; _calls *= 2)
            {
                var start = ThreadNanos();
                var bytes = GC.GetAllocatedBytesForCurrentThread();
                for (long i = 0; i < _calls; i++)
                    Sink = code();
                BytesPerCall = (GC.GetAllocatedBytesForCurrentThread() - bytes) / _calls;
                var nanos = ThreadNanos() - start;
                if (nanos >= RoundNanos)
                    return (double)nanos / _calls;
            }
        }
    }
}
