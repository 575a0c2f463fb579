package document

import "strings"

const (
	maxHeaderBytes = 1024
	// aligned stands for columns that runs of spaces keep apart.
	aligned = "  "
)

type span struct{ start, end int }

// table reads a header line and its rows as a list of objects: Markdown, CSV, TSV or aligned columns.
func (p *parser) table() bool {
	end := p.lineEnd(p.pos)
	if end-p.pos > maxHeaderBytes || end == len(p.Text) {
		return false
	}
	separator := separatorOf(strings.TrimSpace(p.Text[p.pos:end]))
	if separator == "" {
		return false
	}
	header := p.cells(nil, p.pos, end, separator)
	for _, cell := range header {
		if !isColumnName(p.Text[cell.start:cell.end]) {
			return false
		}
	}
	list := p.open(List)
	var cells []span
	for start := end + 1; start < len(p.Text) && !p.full(0); start = end + 1 {
		end = p.lineEnd(start)
		if line := p.Text[start:end]; strings.Contains(line, "--") && strings.Trim(line, "|+-: \r") == "" {
			p.Nodes[list].End = int32(end)
			continue
		}
		if cells = p.cells(cells[:0], start, end, separator); len(cells) != len(header) {
			break
		}
		p.pos = start
		row := p.open(Object)
		for i, cell := range cells {
			p.pos = cell.start
			p.scalar(cell.end)
			p.adopt(row, len(p.Nodes)-1, p.Text[header[i].start:header[i].end], cell.start)
		}
		p.Nodes[row].End = int32(end)
		p.adopt(list, row, "", start)
	}
	rows := p.Nodes[list].Len
	return len(header) > 1 && (rows > 1 || p.Nodes[list].End > p.Nodes[list].Start && p.Outside() == 0)
}

func separatorOf(header string) string {
	switch {
	case strings.Contains(header, "|"):
		return "|"
	case strings.Contains(header, "\t"):
		return "\t"
	case strings.Contains(header, ",") && !strings.Contains(header, ", "):
		return ","
	case strings.Contains(header, aligned):
		return aligned
	}
	return ""
}

func isColumnName(name string) bool {
	name = strings.Trim(name, `"*`)
	return name != "" && len(name) <= maxKeyBytes && name[0] >= 'A' && strings.Count(name, " ") < 4 && !strings.ContainsAny(name, "{};=:")
}

// cells appends the trimmed cells of the line from start to end.
func (p *parser) cells(cells []span, start, end int, separator string) []span {
	if separator == "|" || separator == aligned {
		line := p.trim(start, end)
		start, end = line.start, line.end
	}
	if separator == "|" && end-start > 1 && p.Text[start] == '|' && p.Text[end-1] == '|' {
		start, end = start+1, end-1
	}
	for len(cells) < maxHeaderBytes {
		from := start
		if separator == "," && from < end && p.Text[from] == '"' {
			closing := strings.Index(p.Text[from+1:end], `",`)
			if closing < 0 {
				break
			}
			from += 1 + closing
		}
		n := strings.Index(p.Text[from:end], separator)
		if n < 0 {
			break
		}
		cells = append(cells, p.trim(start, from+n))
		if start = from + n + len(separator); separator == aligned {
			start = p.trim(start, end).start
		}
	}
	return append(cells, p.trim(start, end))
}

func (p *parser) trim(start, end int) span {
	for start < end && isSpace(p.Text[start]) {
		start++
	}
	for end > start && isSpace(p.Text[end-1]) {
		end--
	}
	return span{start, end}
}
