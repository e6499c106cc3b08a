package holidays

import (
	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/at"
	"github.com/rickar/cal/v2/be"
	"github.com/rickar/cal/v2/br"
	"github.com/rickar/cal/v2/cy"
	"github.com/rickar/cal/v2/cz"
	"github.com/rickar/cal/v2/de"
	"github.com/rickar/cal/v2/ee"
	"github.com/rickar/cal/v2/es"
	"github.com/rickar/cal/v2/fi"
	"github.com/rickar/cal/v2/fr"
	"github.com/rickar/cal/v2/gb"
	"github.com/rickar/cal/v2/hr"
	"github.com/rickar/cal/v2/ie"
	"github.com/rickar/cal/v2/it"
	"github.com/rickar/cal/v2/jp"
	"github.com/rickar/cal/v2/lt"
	"github.com/rickar/cal/v2/lv"
	"github.com/rickar/cal/v2/mt"
	"github.com/rickar/cal/v2/nc"
	"github.com/rickar/cal/v2/no"
	"github.com/rickar/cal/v2/pl"
	"github.com/rickar/cal/v2/pt"
	"github.com/rickar/cal/v2/ro"
	"github.com/rickar/cal/v2/se"
	"github.com/rickar/cal/v2/si"
	"github.com/rickar/cal/v2/us"
	"github.com/rickar/cal/v2/za"
)

// rules are the lists that can be worked out for any year. They are keyed by ISO 3166 country and then region; "" is the whole country.
var rules = map[string]map[string][]*cal.Holiday{
	"AT": {"": at.Holidays},
	"BE": {"": be.Holidays},
	"BR": {"": br.Holidays},
	"CY": {"": cy.Holidays},
	"CZ": {"": cz.Holidays},
	"DE": {
		"": de.Holidays, "BB": de.HolidaysBB, "BE": de.HolidaysBE, "BW": de.HolidaysBW, "BY": de.HolidaysBY,
		"HB": de.HolidaysHB, "HE": de.HolidaysHE, "HH": de.HolidaysHH, "NI": de.HolidaysNI,
		"NW": de.HolidaysNW, "RP": de.HolidaysRP, "SH": de.HolidaysSH, "SL": de.HolidaysSL, "SN": de.HolidaysSN,
		"ST": de.HolidaysST, "TH": de.HolidaysTH,
	},
	"EE": {"": ee.Holidays},
	"ES": {"": es.Holidays},
	"FI": {"": fi.Holidays},
	"FR": {"": fr.Holidays},
	"GB": {"": gb.Holidays},
	"HR": {"": hr.Holidays},
	"IE": {"": ie.Holidays},
	"IT": {"": it.Holidays},
	"JP": {"": jp.Holidays},
	"LT": {"": lt.Holidays},
	"LV": {"": lv.Holidays},
	"MT": {"": mt.Holidays},
	"NC": {"": nc.Holidays},
	"NO": {"": no.Holidays},
	"PL": {"": pl.Holidays},
	"PT": {"": pt.Holidays},
	"RO": {"": ro.Holidays},
	"SE": {"": se.Holidays},
	"SI": {"": si.Holidays},
	"US": {"": us.Holidays},
	"ZA": {"": za.Holidays},
}
