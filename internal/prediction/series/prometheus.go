package series

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// rangeReply is the answer of Prometheus to /api/v1/query_range.
type rangeReply struct {
	Error string `json:"error"`
	Data  struct {
		ResultType string `json:"resultType"`
		// Result has another form for each type.
		Result json.RawMessage `json:"result"`
	} `json:"data"`
}

func parsePrometheus(text []byte) ([]Sample, error) {
	var reply rangeReply
	switch err := json.Unmarshal(text, &reply); {
	case err != nil:
		return nil, fmt.Errorf("it is not a Prometheus reply: %w", err)
	case reply.Error != "":
		return nil, fmt.Errorf("it holds an error from Prometheus: %s", reply.Error)
	case reply.Data.ResultType != "matrix":
		return nil, fmt.Errorf("data.resultType is %q, not \"matrix\": save the reply to /api/v1/query_range", reply.Data.ResultType)
	}
	var matrix []struct {
		// Each is a time as a number, and a value as a string.
		Values [][2]json.RawMessage `json:"values"`
	}
	if err := json.Unmarshal(reply.Data.Result, &matrix); err != nil {
		return nil, fmt.Errorf("data.result: %w", err)
	}
	if len(matrix) != 1 {
		return nil, fmt.Errorf("the query gave %d series, and one is needed: check its labels, and put sum() around it", len(matrix))
	}
	samples := make([]Sample, len(matrix[0].Values))
	for i, pair := range matrix[0].Values {
		if err := samples[i].readPair(pair); err != nil {
			return nil, fmt.Errorf("data.result[0].values[%d]: %w", i, err)
		}
	}
	return samples, nil
}

func (s *Sample) readPair(pair [2]json.RawMessage) error {
	seconds, err := strconv.ParseFloat(string(pair[0]), 64)
	if err == nil {
		s.Time, err = unixTime(seconds)
	}
	if err != nil {
		return fmt.Errorf("the time: %w", err)
	}
	var value string
	if err = json.Unmarshal(pair[1], &value); err == nil {
		s.Value, err = strconv.ParseFloat(value, 64)
	}
	if err != nil {
		return fmt.Errorf("the value: %w", err)
	}
	return checkLoad(s.Value)
}
