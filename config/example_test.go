package config_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/forewarm/forewarm/config"
)

// An override, such as the API stores, lies over the file's pool.
func ExampleFile_Resolve() {
	file, err := config.Parse("forewarm.yaml", []byte(`
pools:
  - name: web
    hardwareProfile: {cpu: 2}
    nodeCount: 3
    leadTime: 10m
`))
	if err != nil {
		log.Fatal(err)
	}
	pool, problems := file.Resolve("web", []byte(`{"nodeCount": 8}`))
	if len(problems) > 0 {
		log.Fatal(problems)
	}
	fmt.Println(pool.Name, pool.Policy.NodeCount, pool.Policy.LeadTime)
	// Output: web 8 10m0s
}

// Parse reports all of a file's problems at once, each with its place.
func ExampleParse() {
	_, err := config.Parse("forewarm.yaml", []byte(`pools:
  - name: web
    hardwareProfile: {cpu: 2}
    nodeCount: -1
    leadTime: soon
`))
	problems, _ := errors.AsType[config.Problems](err)
	for _, problem := range problems {
		fmt.Println("line", problem.Line, problem.Field)
	}
	// Output:
	// line 4 pools[0].nodeCount
	// line 5 pools[0].leadTime
}

func ExampleParseDuration() {
	fmt.Println(config.ParseDuration("2d"))
	// Output: 48h0m0s <nil>
}
