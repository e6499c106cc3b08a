package forecast

// pinball is the cost of a bound that fell short by the given amount, or was idle by its negative.
func pinball(short, quantile float64) float64 {
	if short > 0 {
		return quantile * short
	}
	return (quantile - 1) * short
}

// roundedSlope is how fast that cost falls as the bound rises, with its corner rounded off within band.
func roundedSlope(short, band, quantile float64) float64 {
	switch {
	case short <= -band:
		return quantile - 1
	case short >= band:
		return quantile
	default:
		return quantile - 0.5 + short/(2*band)
	}
}

// costless reports that demand did not rise and that no headroom was named. How far it fell is not worth learning.
func costless(rise, short float64) bool { return rise <= 0 && rise < short }
