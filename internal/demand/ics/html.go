package ics

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

var (
	// htmlMarkup does not match plain text such as "Ann <a@example.org>".
	htmlMarkup = regexp.MustCompile(`(?i)</[a-z][a-z0-9-]*>|<(br|p|div|li|hr)(\s[^>]*)?/?>|&(nbsp|amp|lt|gt|quot|#\d+);`)
	htmlBlock  = regexp.MustCompile(`^(br|p|div|li|ul|ol|tr|table|hr|pre|blockquote|h[1-6])$`)
)

// plainText reads a description as a person sees it. Google Calendar saves one as HTML once it has been formatted or pasted.
func plainText(text string) string {
	if strings.ContainsAny(text, "<&") && htmlMarkup.MatchString(text) {
		text = withoutMarkup(text)
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}

func withoutMarkup(text string) string {
	var plain strings.Builder
	hidden := false
	for tokens := html.NewTokenizer(strings.NewReader(text)); ; {
		kind := tokens.Next()
		if kind == html.ErrorToken {
			return strings.TrimSpace(plain.String())
		}
		if kind == html.TextToken {
			if !hidden {
				plain.Write(tokens.Text())
			}
			continue
		}
		name, _ := tokens.TagName()
		hidden = kind == html.StartTagToken && (string(name) == "style" || string(name) == "script")
		switch {
		case htmlBlock.Match(name) && !strings.HasSuffix(plain.String(), "\n"):
			plain.WriteByte('\n')
		case kind == html.EndTagToken && (string(name) == "td" || string(name) == "th"):
			plain.WriteByte(' ')
		}
	}
}
