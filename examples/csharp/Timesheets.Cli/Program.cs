using Timesheets;

if (args.Length != 2)
{
    Console.Error.WriteLine("usage: timesheets HOURS.csv REPORT.txt");
    return 2;
}

var sheet = new Timesheet();
foreach (var entry in TimesheetFile.Read(args[0]))
{
    sheet.Add(entry);
}
TimesheetFile.WriteReport(sheet, args[1]);
return 0;
