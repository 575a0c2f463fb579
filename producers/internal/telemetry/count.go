package telemetry

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// mostMessages bounds a request's spans, attributes and values together.
// Two bytes on the wire can make an empty span, which takes hundreds in memory.
const mostMessages = 2_000_000

var errTooMany = fmt.Errorf("the request holds more than the limit of %d spans, attributes and values", mostMessages)

// countMessages counts without decoding. It stops at damage, which the decoder reports.
func countMessages(data []byte, isJSON bool, kind protoreflect.MessageDescriptor, depth int) (count int) {
	if len(data) < 2*mostMessages {
		return 0
	}
	if !isJSON {
		return countNested(data, kind, depth)
	}
	for text, i := string(data), 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = rawjson.StringEnd(text, i) - 1
		case '{':
			count++
		}
	}
	return count
}

func countNested(data []byte, kind protoreflect.MessageDescriptor, depth int) (count int) {
	for len(data) > 0 && depth > 0 && count <= mostMessages {
		number, wireType, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, wireType, data[tagSize:])
		if size < 0 {
			break
		}
		if field := kind.Fields().ByNumber(number); field != nil && field.Message() != nil && wireType == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(data[tagSize:])
			count += 1 + countNested(inner, field.Message(), depth-1)
		}
		data = data[tagSize+size:]
	}
	return count
}
