using System.Collections.Generic;
using System.Linq;

class Report
{
    bool HasBlank(List<string> lines)
    {
        return lines.Where(line => line.Length == 0).Count() > 0;
    }
}
