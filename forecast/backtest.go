package forecast

import "iter"

// Backtest yields a prediction for each usable sample in turn, from a Model that has seen none of the later ones.
// The samples must be in time order.
func Backtest(samples []Sample, options Options) (iter.Seq[Prediction], error) {
	empty, err := newModel(options)
	if err != nil {
		return nil, err
	}
	if err := checkOrder(samples); err != nil {
		return nil, err
	}
	return func(yield func(Prediction) bool) {
		model := *empty
		for i, sample := range samples {
			if sample.usable() && !yield(model.Bound(samples[i:i+1], sample.At)) {
				return
			}
		}
	}, nil
}
