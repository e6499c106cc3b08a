// Package deploy builds the configuration file's schema into the binary.
package deploy

import _ "embed"

// Schema is forewarm.schema.json, which describes each field.
//
//go:embed forewarm.schema.json
var Schema string
