// Command fetch copies an http:// address, or a file, to a file. It is the node test's warm-up step, and its workload.
package main

import (
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	log.Print("fetching ", os.Args[1])
	content, err := read(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], content, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read(source string) ([]byte, error) {
	if !strings.HasPrefix(source, "http://") {
		return os.ReadFile(source)
	}
	response, err := http.Get(source)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New("the server said " + response.Status)
	}
	return io.ReadAll(response.Body)
}
