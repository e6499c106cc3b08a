package store

import (
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
)

const (
	// demandFormat is the version of a Demand's stored form.
	demandFormat = 1
	// maxCountsBytes leaves the whole ConfigMap under 50 KB.
	maxCountsBytes = 48_000
	maxCounts      = 250_000
	// Unknown is the count of a step at which no daemon saw the pods.
	Unknown = -1
)

// Demand is the recorded history of a pool's real pods.
type Demand struct {
	// Counts has the pods at each Step, in placeholders. The last is that of Until.
	Counts []int32
	Step   time.Duration
	Until  time.Time
	// Size is the placeholder's requests, or empty if they follow the pods. PodWorth is how many such placeholders the pool's sample pod counted as.
	Size     string
	PodWorth float64
}

// At is the instant of a count.
func (d Demand) At(index int) time.Time {
	return d.Until.Add(time.Duration(index+1-len(d.Counts)) * d.Step)
}

// A StoredDemand has all of a Demand but its Counts, which stay packed until they are needed.
type StoredDemand struct {
	Demand
	unit   int64
	packed string
}

// Demands keeps each pool's Demand in a ConfigMap.
type Demands struct{ byRole[StoredDemand] }

// WatchDemands watches until ctx ends.
func WatchDemands(ctx context.Context, client kubernetes.Interface, namespace, instance string) *Demands {
	d := newByRole(client, namespace, naming{instance, "demand", "pool"}, Kind[StoredDemand]{Format: demandFormat, Decode: decodeDemand})
	d.Start(ctx)
	return &Demands{d}
}

// Load gives the zero value for a pool that has none.
func (d *Demands) Load(pool string) (Demand, error) {
	item := d.Get(pool)
	if item == nil {
		return Demand{}, nil
	}
	err, demand := item.Err, item.Value.Demand
	if err == nil {
		demand.Counts, err = unpackCounts(item.Value.packed, item.Value.unit)
	}
	if err != nil {
		return Demand{}, fmt.Errorf("read ConfigMap %s: %w", item.Name, err)
	}
	return demand, nil
}

// Put stores a pool's demand. It fails if the one last seen has changed since, or is from a newer version.
func (d *Demands) Put(ctx context.Context, pool string, demand Demand) error {
	return d.put(ctx, pool, encodeDemand(pool, demand))
}

// encodeDemand rounds the counts to a coarser unit until they fit. Only noise far above that unit makes them large.
func encodeDemand(pool string, demand Demand) map[string]string {
	unit := int64(1)
	packed := packCounts(demand.Counts, unit)
	for ; len(packed) > maxCountsBytes && unit < math.MaxInt32; packed = packCounts(demand.Counts, unit) {
		unit *= 2
	}
	return map[string]string{
		"format": strconv.Itoa(demandFormat), "pool": pool, "step": demand.Step.String(), "until": demand.Until.UTC().Format(time.RFC3339),
		"size": demand.Size, "podWorth": strconv.FormatFloat(demand.PodWorth, 'g', -1, 64), "unit": strconv.FormatInt(unit, 10), "counts": packed,
	}
}

func decodeDemand(_ string, data map[string]string) (StoredDemand, error) {
	stored := StoredDemand{Demand: Demand{Size: data["size"]}, packed: data["counts"]}
	var stepErr, worthErr, unitErr error
	stored.Step, stepErr = time.ParseDuration(data["step"])
	stored.PodWorth, worthErr = strconv.ParseFloat(data["podWorth"], 64)
	stored.unit, unitErr = strconv.ParseInt(data["unit"], 10, 64)
	err := errors.Join(stepErr, worthErr, unitErr, stored.Until.UnmarshalText([]byte(data["until"])))
	if err == nil && (stored.Step < time.Second || stored.Step > time.Hour || stored.unit < 1 || stored.unit > 1<<31) {
		err = errors.New("its step or its unit is out of range")
	}
	return stored, err
}

// packCounts writes each count's change from the one before as a varint, and then applies DEFLATE and base64.
func packCounts(counts []int32, unit int64) string {
	var changes []byte
	var before int64
	for _, count := range counts {
		value := int64(Unknown)
		if count != Unknown {
			value = (int64(count) + unit/2) / unit
		}
		changes, before = binary.AppendVarint(changes, value-before), value
	}
	var packed bytes.Buffer
	// The level is valid, and a buffer takes every write.
	writer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = writer.Write(changes)
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpackCounts(packed string, unit int64) (counts []int32, err error) {
	changes := bufio.NewReader(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed))))
	for value := int64(0); ; {
		change, err := binary.ReadVarint(changes)
		switch value += change; {
		case errors.Is(err, io.EOF):
			return counts, nil
		case err != nil:
			return nil, fmt.Errorf("its counts are damaged: %w", err)
		case value < Unknown || value > math.MaxInt32 || len(counts) == maxCounts:
			return nil, errors.New("its counts are out of range")
		}
		counts = append(counts, int32(min(max(Unknown, value*unit), math.MaxInt32)))
	}
}
