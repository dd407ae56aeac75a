namespace Timesheets;

public sealed record Entry(string Project, decimal Hours);
