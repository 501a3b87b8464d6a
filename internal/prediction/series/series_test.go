package series

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func reply(result string) string {
	return `{"status": "success", "data": {"resultType": "matrix", "result": [` + result + `]}}`
}

// Each says 1.5 at noon and 1200 five minutes later, on 1 June 2026 in UTC.
var spellings = map[string]string{
	"plain":            "time,load\n2026-06-01T12:00:00Z,1.5\n2026-06-01T12:05:00Z,1200\n",
	"offsets":          "2026-06-01T14:00:00.000+02:00,1.5\n2026-06-01 12:05:00+00,1.2e3",
	"local times":      "2026-06-01 13:00,1.5\n2026-06-01 13:05:00,1200\n",
	"Unix, backwards":  "1780315500\t1200\n1780315200\t1.5\n",
	"Grafana":          "\uFEFFsep=,\r\n\"Time\",\"sum(rate(x{a=\"\"b\"\"}[5m]))\"\r\n1780315140000,\r\n1780315200000,1.5\r\n1780315500000,1200\r\n1780315800000,\r\n",
	"a spreadsheet":    "Load of web;;\n;;\nTime;Load;\n2026-06-01 13:00;1,5;\n;;\n2026-06-01 13:05;1200;\n",
	"quotes and blank": "\"1780315200\", \"1.5\"\n\n# restarted\n 1780315500 , 1200 \n1780315800,NaN\n",
	"the load first":   "load,,time\n1.5,,1780315200\n1200,,2026-06-01 13:05\n",
	"Prometheus":       reply(`{"metric": {}, "values": [[1780315200, "1.5"], [1780315380.5, "NaN"], [1780315500, "1200"]]}`),
}

func TestEverySpellingGivesTheSameSamples(t *testing.T) {
	for name, text := range spellings {
		samples, err := Parse([]byte(text), time.FixedZone("east", 3600))
		var got []string
		for _, s := range samples {
			got = append(got, fmt.Sprint(s.Time.UTC().Format("Jan 2 15:04:05 "), s.Value))
		}
		if want := []string{"Jun 1 12:00:00 1.5", "Jun 1 12:05:00 1200"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"time,load\n":                             "no samples",
		"time,load\n2026-06-01 12:00,1\n":         `line 2: the time "2026-06-01 12:00": it names no time zone`,
		"time,load\n01/02/2026 12:00,1\n":         `line 2: the time "01/02/2026 12:00": write it as`,
		"t,a,b\n1780315200,1,2\n":                 "line 2: it has 3 columns",
		"1780315200,1\n1780315500,\"1,200\"":      `line 2: the load "1,200" is not a plain number`,
		"1780315200;1.200\n1780315500;1,5":        `line 2: the load "1,5" is not a plain number`,
		"time,load\n1780315200,n/a\n1780315500,1": `line 2: the load "n/a"`,
		"1780315200,-1":                           "line 1: a load cannot be -1",
		"1780315200,1\nTotal,1":                   `line 2: the time "Total"`,

		`{"status": "error", "error": "exceeded maximum resolution"}`: "exceeded maximum resolution",
		`{"data": {"resultType": "scalar", "result": [1, "2"]}}`:      "query_range",

		reply(``):                                   "gave 0 series",
		reply(`{"values": []}, {"values": []}`):     "put sum() around it",
		reply(`{"values": [[1780315200, "+Inf"]]}`): "values[0]: a load cannot be +Inf",
		reply(`{"values": [[1780315200]]}`):         "values[0]: the value",
		reply(`{"values": [[17803`)[:70]:            "not a Prometheus reply",
	} {
		if _, err := Parse([]byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		samples, err := Parse(data, time.UTC)
		if (err == nil) == (len(samples) == 0) {
			t.Fatalf("%d samples and the error %v", len(samples), err)
		}
		for i, s := range samples {
			if !(s.Value >= 0) || checkLoad(s.Value) != nil || s.Time.Before(samples[max(i-1, 0)].Time) {
				t.Fatalf("sample %d is %+v", i, s)
			}
		}
	})
}
