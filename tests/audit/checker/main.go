// Checks checkpoints and proofs with Go's own packages, and none of this project's code.
// It reads a JSON list of cases, and prints "ok" or an error for each.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Either a header and its proof file, or two checkpoints and the hashes between them.
type testCase struct {
	Key, Header, Proof, Old, New string
	Hashes                       []tlog.Hash
}

func open(key, signed string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return
	}
	lines := strings.Split(opened.Text, "\n")
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return
	}
	tree.Hash, err = tlog.ParseHash(lines[2])
	return
}

func checkInclusion(c testCase) error {
	path, signed, _ := strings.Cut(c.Proof, "\n\n")
	tree, err := open(c.Key, signed)
	if err != nil {
		return err
	}
	lines := strings.Split(path, "\n")
	var index int64
	if _, err := fmt.Sscanf(lines[1], "index %d", &index); err != nil || lines[0] != "c2sp.org/tlog-proof@v1" {
		return errors.New("not a proof file")
	}
	proof := make(tlog.RecordProof, len(lines)-2)
	for i, line := range lines[2:] {
		if proof[i], err = tlog.ParseHash(line); err != nil {
			return err
		}
	}
	return tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash([]byte(c.Header)))
}

func checkConsistency(c testCase) error {
	old, err := open(c.Key, c.Old)
	if err != nil {
		return err
	}
	tree, err := open(c.Key, c.New)
	if err != nil {
		return err
	}
	return tlog.CheckTree(c.Hashes, tree.N, tree.Hash, old.N, old.Hash)
}

func main() {
	var cases []testCase
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		panic(err)
	}
	for _, c := range cases {
		check := checkInclusion
		if c.Old != "" {
			check = checkConsistency
		}
		if err := check(c); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println("ok")
		}
	}
}
