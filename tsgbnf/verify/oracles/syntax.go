// A syntax oracle for Go: go/parser, with no name resolution.
package main

import (
	"bufio"
	"fmt"
	"go/parser"
	"go/scanner"
	"go/token"
	"log"
	"os"
	"strings"
)

func main() {
	for paths := bufio.NewScanner(os.Stdin); paths.Scan(); {
		_, err := parser.ParseFile(token.NewFileSet(), paths.Text(), nil, parser.SkipObjectResolution)
		switch faults := err.(type) {
		case nil:
			fmt.Println("ok")
		case scanner.ErrorList:
			fmt.Println(strings.Join(strings.Fields(faults[0].Msg), " "))
		default:
			log.Fatal(err)
		}
	}
}
