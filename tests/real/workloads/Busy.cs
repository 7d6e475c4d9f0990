// The collector stops threads with signals, and a null reference is a SIGSEGV.
using System;
using System.Collections.Generic;
using System.Threading;

class Busy {
    static long total;

    static void Work() {
        for (int round = 0; round < 20; round++) {
            var map = new Dictionary<int, string>();
            for (int i = 0; i < 20000; i++)
                map[i * 7919 % 10007] = i % 500 == 0 ? null : "v" + i;
            foreach (string value in map.Values) {
                try {
                    Interlocked.Add(ref total, value.Length);
                } catch (NullReferenceException) {
                    Interlocked.Add(ref total, 1000);
                }
            }
            GC.Collect();
        }
    }

    static void Main() {
        var threads = new List<Thread> { new Thread(Work), new Thread(Work), new Thread(Work) };
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        Console.WriteLine(total);
        Console.WriteLine("done");
    }
}
