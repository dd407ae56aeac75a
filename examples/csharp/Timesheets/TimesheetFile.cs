using System.Globalization;

namespace Timesheets;

/// <summary>Reads lines of the form <c>project,hours</c>, and writes the weekly report.</summary>
public static class TimesheetFile
{
    public static List<Entry> Read(string path)
    {
        var entries = new List<Entry>();
        var reader = new StreamReader(path);
        string line;
        while ((line = reader.ReadLine()) != null)
        {
            var fields = line.Split(',');
            entries.Add(new Entry(fields[0], decimal.Parse(fields[1], CultureInfo.InvariantCulture)));
        }
        return entries;
    }

    public static void WriteReport(Timesheet sheet, string path)
    {
        var writer = File.CreateText(path);
        foreach (var entry in sheet.Entries)
        {
            writer.WriteLine($"{entry.Project}: {entry.Hours}");
        }
        // Payroll reads only this last line.
        writer.WriteLine($"Total: {sheet.TotalHours}");
        writer.Close();
    }
}
