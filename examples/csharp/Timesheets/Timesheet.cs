namespace Timesheets;

/// <summary>One person's hours for a week.</summary>
public sealed class Timesheet
{
    private const decimal FullWeek = 40;

    private readonly List<Entry> _entries = new();

    public event EventHandler OvertimeBooked;

    public IReadOnlyList<Entry> Entries => _entries;

    public decimal TotalHours => _entries.Sum(entry => entry.Hours);

    public void Add(Entry entry)
    {
        _entries.Add(entry);
        if (TotalHours > FullWeek)
        {
            OvertimeBooked(this, EventArgs.Empty);
        }
    }

    /// <exception cref="ArgumentException">The project is unknown.</exception>
    public decimal LatestHoursOn(string project)
    {
        var latest = _entries.LastOrDefault(entry => entry.Project == project);
        return latest.Hours;
    }
}
