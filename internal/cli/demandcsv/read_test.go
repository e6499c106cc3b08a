package demandcsv

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/forecast"
)

var afternoon = time.Date(2027, 3, 13, 14, 0, 0, 0, time.UTC)

func utf16File(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

// exports all hold 1234.5 at 14:00 and 7 at 14:05.
var exports = map[string]string{
	"plain":                  "timestamp,value\n2027-03-13T14:00:00Z,1234.5\n2027-03-13T14:05:00Z,7\n",
	"no header":              "2027-03-13T15:00:00+01:00,1234.5\n2027-03-13 09:05:00.000 -0500,7",
	"Grafana":                "\"Time\",\"sum(rate(x{a=\"\"b\"\",c=\"\"d\"\"}[2m]))\"\r\n2027-03-13 14:00:00,1234.5\r\n2027-03-13 14:05:00,7\r\n2027-03-13 14:10:00,\r\n",
	"Grafana for Excel":      "\ufeffsep=,\n\"Time\",\"Value\"\n1804946400000,1234.5\n1804946700000,7\n",
	"Grafana with a unit":    "Time,Load\n2027-03-13 14:00:00,1.2345K req/s\n2027-03-13 14:05:00,7 req/s\n",
	"Grafana in percent":     "Time,Metric,Load\n2027-03-13 14:00:00,5xx,1234.5%\n2027-03-13 14:05:00,5xx,7%\n",
	"times along a row":      "Series,2027-03-13 14:00,2027-03-13 14:05,2027-03-13 14:10\nshop,1234.5,7,\n",
	"old Grafana":            "Series;Time;Value\nshop;2027-03-13T14:00:00+00:00;1234.5\nshop;2027-03-13T14:05:00+00:00;7\nshop;2027-03-13T14:10:00+00:00;null\n",
	"German spreadsheet":     "\ufeffLast im März;;\n;;\nZeit;Wert;\n13.03.2027 14:00;1.234,5;\n13.03.2027 14:05;7;\n;;\nSumme;1.241,5;\n",
	"French spreadsheet":     "date;heure;valeur\r13/03/2027;14:00;1\u202f234,5\r13/03/2027;14:05;7\r",
	"American spreadsheet":   "When,Load\n3/13/27 2:00 PM,\"1,234.5\"\n3/13/27 2:05 PM,7\n",
	"Unicode text":           utf16File("Time\tValue\r\n13-Mar-2027 14:00\t1234,5\r\n13-Mar-2027 14:05\t7\r\n"),
	"spreadsheet's days":     "t,v\n46459.583333333,1234.5\n46459.586805556,7\n",
	"Kibana":                 "\"Mar 13, 2027 @ 14:00:00.000\",1234.5\n\"March 13, 2027 @ 14:05:00.000\",7\n",
	"Unix seconds":           "# from a script\n1804946400   1.2345e3\n1804946700.0 7\n",
	"Unix nanoseconds":       "1804946400000000000|1234.5\n1804946700000000000|7\n",
	"data frame":             ",ds,y\n0,2027-03-13 14:00:00,1234.5\n1,2027-03-13 14:05:00,7\n",
	"value first":            "value,time,errors\n1234.5,2027/03/13 14:00,3\n7,2027/03/13 14:05,4\n",
	"unsorted and repeated":  "t,v\n2027-03-13 14:05,7\n2027-03-13 14:00,1234.5\nt,v\n2027-03-13 14:05,7\n",
	"a note of two lines":    "t,v,note\n2027-03-13 14:00,1234.5,\"a sale,\nall day\"\n2027-03-13 14:05,7,\n",
	"a title that is a date": "Exported 2027-03-14, by night\nt,v\n2027-03-13 13:55,NaN\n2027-03-13 14:00,1234.5\n2027-03-13 14:05,7\n",
}

func TestExportsReadAlike(t *testing.T) {
	want := []forecast.Sample{{At: afternoon, Value: 1234.5}, {At: afternoon.Add(5 * time.Minute), Value: 7}}
	for name, text := range exports {
		t.Run(name, func(t *testing.T) {
			got, err := Read(strings.NewReader(text), Options{})
			require.NoError(t, err)
			assert.Equal(t, want, got.Samples)
		})
	}
}

var faults = map[string]string{
	"":                                      "the file is empty",
	"timestamp,value\n":                     "none of the first 60 rows has a time",
	"PK\x03\x04\x00\x00a":                   "not text",
	"t,v\n2027-03-13 14:00,\n":              "line 2: there is a time and no value",
	"2027-03-13,1\n2027-02-30,2":            `line 2: "2027-02-30": there is no such date`,
	"2027-03-13,1\n2027-03-1x,2":            `line 2: "2027-03-1x": not a time`,
	"2027-03-13,1\n,2\n2027-03-15,3":        `line 2: "": not a time`,
	"t,v\n\n2027-03-13,about 5":             `line 3: "about 5": not a number`,
	"2027-03-13,2 GiB\n2027-03-14,5%":       `line 2: "5%": its unit differs from that of "2 GiB" on line 1`,
	"2027-03-13,2\n2027-03-14,500m":         `line 2: "500m": its unit differs`,
	"t,2027-03-13,2027-03-14\na,1,-2":       `line 2: "-2": the value is negative`,
	"t,host,a,b\n2027-03-13,web,1,2":        `several columns hold numbers (3 "a", 4 "b");`,
	"t,m,v\n2027-03-13,a,1\n2027-03-13,b,2": `several series ("a", "b"); choose one with --column`,
	"2027-03-13,1,\"sale\n2027-03-14,2,":    "line 1: a quote is not closed",
	"\n\"t,v\n2027-03-14,2":                 "line 2: a quote is not closed",
	"2027-03-13,-4":                         "negative",
	"2027-03-13,1e300":                      "too large",
	"2027-03-13;1,5\n2027-03-14;2.5":        `line 2: "2.5": its decimal mark differs`,
	"2027-03-13;1.234":                      "add --decimal",
	"01/02/2027,1":                          "add --date-order",
	"t,v\n2027-03-13,1,5":                   "line 2 has more cells than the header",
	"t,shop,blog\n2027-03-13,1,2":           `several columns hold numbers (2 "shop", 3 "blog")`,
	"1.8E+12,1\n1.8E+12,2\n1.8E+12,3\n":     "lines 1 and 2 have one time and different values",
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range faults {
		t.Run(want, func(t *testing.T) {
			_, err := Read(strings.NewReader(text), Options{})
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestOptionsSettleWhatIsAmbiguous(t *testing.T) {
	const text = "t;shop;blog\n01/02/2027;1.234;5"
	february, january := time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC), time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for options, want := range map[Options]forecast.Sample{
		{Column: "Shop", Decimal: "comma", DateOrder: "dmy"}: {At: february, Value: 1234},
		{Column: "shop", Decimal: "point", DateOrder: "mdy"}: {At: january, Value: 1.234},
		{Column: "3", DateOrder: "mdy"}:                      {At: january, Value: 5},
	} {
		got, err := Read(strings.NewReader(text), options)
		require.NoError(t, err)
		assert.Equal(t, []forecast.Sample{want}, got.Samples)
	}
}

func TestUnitsAreBroughtToOneBase(t *testing.T) {
	for cells, want := range map[[2]string][2]float64{
		{"512 MiB", "1.5 GiB"}: {512 << 20, 3 << 29}, {"900 B", "1.5 kB"}: {900, 1500}, {"950", "1.5 Mil"}: {950, 1.5e6},
		{"500 ms", "2 mins"}: {0.5, 120}, {"0", "20,5 %"}: {0, 20.5}, {"$950", "$1.5B"}: {950, 1.5e9}, {"2 cores", "1e3 cores"}: {2, 1000},
	} {
		got, err := Read(strings.NewReader("t;v\n2027-03-13;"+cells[0]+"\n2027-03-14;"+cells[1]), Options{})
		require.NoError(t, err, cells)
		assert.Equal(t, want, [2]float64{got.Samples[0].Value, got.Samples[1].Value}, cells)
	}
	got, err := Read(strings.NewReader("2027-03-13,1.5 GiB"), Options{})
	require.NoError(t, err)
	assert.Contains(t, got.Warnings[0], `read in "B"`)
}

func TestASeriesIsChosenByNameInAnyLayout(t *testing.T) {
	for _, text := range []string{
		"Time,blog,shop\n2027-03-13 14:00,1,5\n2027-03-13 14:05,2,6",
		"Time,Metric,Value\n2027-03-13 14:00,blog,1\n2027-03-13 14:00,shop,5\n2027-03-13 14:05,blog,2\n2027-03-13 14:05,shop,6",
		"Series;Time;Value\nblog;2027-03-13 14:00;1\nblog;2027-03-13 14:05;2\nshop;2027-03-13 14:00;5\nshop;2027-03-13 14:05;6",
		"Series;Time;Value\nshop;2027-03-13 14:00;5\nshop;2027-03-13 14:05;6",
		",2027-03-13 14:00,2027-03-13 14:05\nblog,1,2\nshop,5,6",
	} {
		got, err := Read(strings.NewReader(text), Options{Column: "shop"})
		require.NoError(t, err, text)
		assert.Equal(t, []forecast.Sample{{At: afternoon, Value: 5}, {At: afternoon.Add(5 * time.Minute), Value: 6}}, got.Samples, text)
	}
}

func TestTheRepeatedHourOfAClockChangeIsTwoHours(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	rows := []string{"2027-10-31 01:30,0", "2027-10-31 02:30,1", "2027-10-31 02:30,2", "2027-10-31 03:30,3"}
	for range 2 {
		got, err := Read(strings.NewReader(strings.Join(rows, "\n")), Options{Zone: berlin})
		require.NoError(t, err)
		require.Len(t, got.Samples, 4)
		for i, sample := range got.Samples {
			assert.Equal(t, forecast.Sample{At: time.Date(2027, 10, 30, 23+i, 30, 0, 0, time.UTC), Value: float64(i)}, sample)
		}
		slices.Reverse(rows)
	}
}

func TestWhatIsNotTakenAsWrittenIsNamed(t *testing.T) {
	got, err := Read(strings.NewReader("t,v\n2027-03-1x,4\n2027-03-13 14:00,5\n2027-03-13 14:00,3\nTotal,8"), Options{})
	require.NoError(t, err)
	assert.Equal(t, File{Samples: []forecast.Sample{{At: afternoon, Value: 5}}, Warnings: []string{
		"line 2 has no time, and is left out", "line 5 has no time, and is left out",
		"lines 3 and 4 have one time and different values; the higher is used (1 in all)",
	}}, got)
}

func FuzzRead(f *testing.F) {
	for _, text := range exports {
		f.Add(text)
	}
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(strings.NewReader(text), Options{})
		if err != nil {
			return
		}
		require.NotEmpty(t, got.Samples)
		for i, sample := range got.Samples {
			require.NoError(t, sample.Check())
			require.True(t, i == 0 || sample.At.After(got.Samples[i-1].At))
		}
	})
}
