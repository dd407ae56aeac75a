using System;
using System.Collections.Generic;
using System.IO;
using System.Threading.Tasks;

namespace Store
{
    public class Customer
    {
        public string Name { get; set; }
        public Customer Referrer { get; set; }
        public List<string> Tags { get; set; }
    }

    public class Shop
    {
        private readonly Dictionary<string, int> _visits = new Dictionary<string, int>();
        private readonly List<string> _cart = new List<string> { "tea", "", "jam" };

        public async Task ThankAsync(Customer customer)
        {
            await Task.Yield();
            Console.WriteLine($"Thanks to {customer.Referrer.Name}");
        }

        public void Forget(Customer customer)
        {
            _visits.Remove(customer.Name);
        }

        public void Tag(Customer customer)
        {
            Action<string> add = tag => customer.Tags.Add(tag);
            add("new");
        }

        public void Tidy()
        {
            foreach (var item in _cart)
            {
                if (item.Length == 0) _cart.Remove(item);
            }
        }

        public long Measure(string text)
        {
            var buffer = new MemoryStream();
            using (var writer = new StreamWriter(buffer))
            {
                writer.Write(text);
            }
            return buffer.Length;
        }

        public Task<int> FirstAsync()
        {
            using (var stream = File.OpenRead(Environment.ProcessPath))
            {
                return ReadLaterAsync(stream);
            }
        }

        private static async Task<int> ReadLaterAsync(Stream stream)
        {
            await Task.Delay(50);
            return stream.ReadByte();
        }

        public static async Task Main(string[] args)
        {
            var shop = new Shop();
            if (args[0] == "aggregate")
            {
                Task.WaitAll(shop.ThankAsync(new Customer()), Task.Run(() => shop.Tag(new Customer())));
            }
            else if (args[0] == "argument") shop.Forget(new Customer());
            else if (args[0] == "iteration") shop.Tidy();
            else if (args[0] == "closed") shop.Measure("tea");
            else await shop.FirstAsync();
            Console.WriteLine("done");
        }
    }
}
