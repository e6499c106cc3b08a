package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/config"
)

const warmPoolsFlag = "warm-pools"

// addWarmPoolsFlag makes --config optional.
func addWarmPoolsFlag(cmd *cobra.Command) {
	cmd.Flags().String(warmPoolsFlag, "", "WarmPool manifests: a file, a folder, or - for standard input (`path`)")
	cmd.MarkFlagsOneRequired("config", warmPoolsFlag)
}

// warmPoolsPath is empty if the command has no such flag, or was not given it.
func warmPoolsPath(cmd *cobra.Command) string {
	if flag := cmd.Flags().Lookup(warmPoolsFlag); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// loadDefinitions reads --config and --warm-pools. The file gains the WarmPools' own calendars. The error is a config.Problems.
func loadDefinitions(cmd *cobra.Command, path string) (file *config.File, warmPools []config.Pool, err error) {
	manifests := warmPoolsPath(cmd)
	if path == "" && manifests != "" {
		file = config.AnyTeam()
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: without --config, the team's allow, allowURLs, prices and time zone are not known; using no limits and UTC")
	} else if file, err = config.Load(path); err != nil || manifests == "" {
		return file, nil, err
	}
	warmPools, problems := readManifests(cmd, file, manifests)
	if len(problems) > 0 {
		return nil, nil, problems
	}
	addOwnCalendars(file, warmPools)
	return file, warmPools, nil
}

func addOwnCalendars(file *config.File, pools []config.Pool) {
	for _, pool := range pools {
		maps.Copy(file.Calendars, pool.Calendars)
	}
}

func readManifests(cmd *cobra.Command, file *config.File, root string) (pools []config.Pool, problems config.Problems) {
	seenIn := map[string]string{}
	add := func(path string, found []config.Pool, faults config.Problems) {
		for _, pool := range found {
			if first, twice := seenIn[pool.Name]; twice {
				faults = append(faults, config.Problem{File: path, Message: "WarmPool " + pool.Name + " is also in " + first, Fix: "rename or remove one of them"})
			}
			seenIn[pool.Name] = path
		}
		pools, problems = append(pools, found...), append(problems, faults...)
	}
	if root == "-" {
		found, faults := file.ReadWarmPools("standard input", cmd.InOrStdin())
		add("standard input", found, faults)
	} else if err := eachManifest(root, func(opened *os.File) {
		found, faults := file.ReadWarmPools(opened.Name(), opened)
		add(opened.Name(), found, faults)
	}); err != nil {
		problems = append(problems, config.Problem{Message: err.Error(), Fix: "check the path and its permissions"})
	}
	if len(pools)+len(problems) == 0 {
		problems = config.Problems{{File: root, Message: "holds no WarmPool", Fix: "give manifests that have kind: WarmPool"}}
	}
	return pools, problems
}

// eachManifest visits a file, or the YAML and JSON files under a folder. It passes over hidden folders, such as .git.
func eachManifest(root string, visit func(*os.File)) error {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // or a link to a folder would not be followed
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir(), path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		opened, err := os.Open(path)
		if err == nil {
			defer opened.Close()
			visit(opened)
		}
		return err
	})
}

// inputsOf names what a command has read.
func inputsOf(cmd *cobra.Command, path string) string { return cmp.Or(warmPoolsPath(cmd), path) }
