package forecast_test

import (
	"fmt"
	"time"

	"github.com/forewarm/forewarm/forecast"
)

// Demand is 10, and 50 from 09:00 to 17:00. After two weeks, the bound rises an hour before the demand does.
func Example() {
	start := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	sampleAt := func(hour int) forecast.Sample {
		sample := forecast.Sample{At: start.Add(time.Duration(hour) * time.Hour), Value: 10}
		if hour%24 >= 9 && hour%24 < 17 {
			sample.Value = 50
		}
		return sample
	}
	var history []forecast.Sample
	for hour := range 14*24 + 7 {
		history = append(history, sampleAt(hour))
	}

	model, err := forecast.Fit(history, forecast.Options{Step: time.Hour, Lead: time.Hour})
	if err != nil {
		fmt.Println(err)
		return
	}
	for hour := len(history); hour < len(history)+3; hour++ {
		sample := sampleAt(hour)
		prediction := model.Bound([]forecast.Sample{sample}, sample.At)
		fmt.Printf("%s demand %.0f, expects 40 or more: %t\n", prediction.At.Format("15:04"), prediction.Demand, prediction.Bound >= 40)
	}
	// Output:
	// 07:00 demand 10, expects 40 or more: false
	// 08:00 demand 10, expects 40 or more: true
	// 09:00 demand 50, expects 40 or more: true
}
