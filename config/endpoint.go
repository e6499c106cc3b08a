package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"
)

const onlyInFile = "define it in the configuration file; an override is stored in the clear"

var secretParameter = regexp.MustCompile(`(?i)token|secret|passw|credential|api[-_]?key|^sig(nature)?$`)

// prometheusFor returns the server that a forecast or trigger names, or else the file's.
// The file's httpConfig goes only to the file's URL.
func (f *File) prometheusFor(v value) Endpoint {
	endpoint, named := f.prometheus, f.namesPrometheus
	v.fields(func(o *object) {
		address, httpConfig := o.get("url"), o.get("httpConfig")
		own := readEndpoint(address, httpConfig)
		named = named || address.set()
		switch {
		case address.set() && own.URL != endpoint.URL:
			endpoint = own
		case httpConfig.set() && !address.overridden():
			endpoint.HTTPConfig, endpoint.SigV4 = own.HTTPConfig, own.SigV4
		}
	})
	if !named {
		v.problem("no Prometheus server is named", "add prometheus: {url: http://prometheus:9090} here, or at the top of the file")
	}
	return endpoint
}

// readEndpoint drops the file's httpConfig when an override changes the URL, so that no credential follows it.
func readEndpoint(address, httpConfig value) Endpoint {
	endpoint := Endpoint{URL: address.url(), HTTPConfig: promconfig.DefaultHTTPClientConfig}
	if httpConfig.set() && !address.overridden() {
		endpoint.HTTPConfig, endpoint.SigV4 = httpConfig.httpConfig()
	}
	return endpoint
}

// refuseCredentials reads an override before it is laid on the file, so that the answer cannot depend on the file's secrets.
func refuseCredentials(override value) {
	endpoints := []value{override.at("forecast").at("prometheus")}
	for _, trigger := range override.at("triggers").itemsUpTo(maxTriggers) {
		endpoints = append(endpoints, trigger, trigger.at("prometheus"))
	}
	for _, endpoint := range endpoints {
		endpoint.at("httpConfig").refused("cannot be set through the API", onlyInFile)
		if address := endpoint.at("url"); address.is(scalarNode) && holdsCredential(address.node.text) {
			address.problem("holds a credential, which cannot be set through the API", onlyInFile)
		}
	}
}

func holdsCredential(text string) bool {
	address, err := url.Parse(strings.TrimSpace(text))
	return err == nil && (address.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(address.Query())), secretParameter.MatchString))
}

// url never repeats the text in a problem, because it may hold a secret.
func (v value) url() string {
	text, ok := v.scalar()
	if !ok {
		return ""
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		v.problem("is not an HTTP URL", "write one that starts with http:// or https://, with special characters percent-encoded")
	}
	return text
}
