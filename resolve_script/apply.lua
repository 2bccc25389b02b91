-- Applies markers that `bestframe markers --format resolve-lua` saved earlier: to the current timeline, and to the
-- clips selected in the media pool.
--
-- From 21.1 the free edition gives a menu script no io, no os.execute and no way to print. So this reads only through
-- loadfile, and changes nothing for a clip without saved results.

local STORE = ""

local FORMAT = 1
local TAG = "bestframe/1"

local function ask(thing, method, ...)
    local arguments = {...}
    local ok, result = pcall(function() return thing[method](thing, unpack(arguments)) end)
    if ok then return result end
end

local function number(value)
    return tonumber(tostring(value):match("^%s*[%d.]+") or "") or 0
end

local function round(value)
    return math.floor(value + 0.5)
end

-- 29.97 and its kin stand for ratios over 1001.
local function exact_rate(value)
    local rate = number(value)
    local slowed = round(rate * 1.001) / 1.001
    return rate % 1 ~= 0 and math.abs(rate - slowed) < 0.007 and slowed or rate
end

local function load_results(path)
    if type(path) ~= "string" or path == "" then return nil end
    local low, high = 0, 0
    for position = 1, #path do
        local byte = path:byte(position)
        if byte == 92 then byte = 47 elseif byte >= 65 and byte <= 90 then byte = byte + 32 end
        low, high = (low * 257 + byte) % 2147483647, (high * 65599 + byte) % 2147483629
    end
    local chunk = loadfile(string.format("%s/%08x%08x.lua", STORE, low, high))
    if not chunk then return nil end
    local ok, results = pcall(setfenv(chunk, {}))
    if ok and type(results) == "table" and results.format == FORMAT then return results end
end

-- A pool clip's saved markers by frame, its rate and its length; or nothing where they are for another file.
local function saved_markers(clip)
    local facts = clip and clip:GetClipProperty() or {}
    local rate, frames = exact_rate(facts["FPS"]), number(facts["Frames"])
    local results = load_results(facts["File Path"]) or load_results(facts["Proxy Media Path"])
    if not results or rate == 0 then return nil end
    local by_time = results.variable and frames ~= results.frames
    if not by_time and math.abs(frames - results.frames) > 1 then return nil end
    local markers = {}
    for _, marker in ipairs(results.markers) do
        local frame = by_time and round(marker.seconds * rate) or marker.frame
        if frame < frames then markers[frame] = marker end
    end
    return markers, rate, frames
end

-- One whose name, note or colour the user has changed is the user's.
local function is_ours(marker)
    local start = table.concat({TAG, marker.name or "", marker.note or "", marker.color or "", ""}, "|")
    return (marker.customData or ""):sub(1, #start) == start
end

local function inside(spans, frame)
    for _, span in ipairs(spans) do
        if frame >= span[1] and frame < span[2] then return true end
    end
    return false
end

-- A frame that has the user's marker refuses ours, which leaves theirs in place.
local function replace_markers(target, spans, new)
    for frame, marker in pairs(target:GetMarkers() or {}) do
        if type(marker) == "table" and is_ours(marker) and inside(spans, frame) then
            target:DeleteMarkerAtFrame(frame)
        end
    end
    for frame, marker in pairs(new) do
        target:AddMarker(frame, marker.colour, marker.name, marker.note, 1, marker.data)
    end
end

local function mark_pool_clip(clip)
    local markers, _, frames = saved_markers(clip)
    if markers then replace_markers(clip, {{0, frames}}, markers) end
end

-- The item's first frame in its file, or nothing unless it surely plays at 100%.
local function source_in(item, step)
    local first, last, length = ask(item, "GetSourceStartFrame"), ask(item, "GetSourceEndFrame"), item:GetDuration()
    if not first or not last or (first == 0 and last == 0) then return nil end
    if math.abs(step - 1) < 1e-4 then
        -- Here the left offset is exact, while the source frames may be off by one.
        local offset = item:GetLeftOffset()
        if math.abs(first - offset) <= 1 and math.abs(last - first - length) <= 1 then return offset end
    elseif math.abs(last + 1 - first - length * step) <= 1 + step then
        return first
    end
end

-- Whether it hides the tracks below. Titles, stills, insets and blends let them show.
local function covers(item)
    local clip, properties = item:GetMediaPoolItem(), ask(item, "GetProperty") or {}
    local moving = clip and number((clip:GetClipProperty() or {})["Frames"]) > 1
    local full = math.min(properties.ZoomX or 1, properties.ZoomY or 1, (properties.Opacity or 100) / 100) >= 1
    return moving and full and (properties.CompositeMode or 0) == 0
end

local function mark_timeline(timeline)
    local rate, origin = exact_rate(timeline:GetSetting("timelineFrameRate")), timeline:GetStartFrame()
    local spans, new, above = {}, {}, {}

    local function add(item)
        local clip, start = item:GetMediaPoolItem(), item:GetStart() - origin
        local span = {start, start + item:GetDuration()}
        local markers, clip_rate = saved_markers(clip)
        local first = markers and source_in(item, clip_rate / rate)
        if first then
            spans[#spans + 1] = span
            for frame, marker in pairs(markers) do
                local position = start + round((frame - first) * rate / clip_rate)
                if frame >= first and position < span[2] and not inside(above, position) then new[position] = marker end
            end
        elseif markers then
            mark_pool_clip(clip)
        end
        if covers(item) then above[#above + 1] = span end
    end

    for track = timeline:GetTrackCount("video"), 1, -1 do
        if ask(timeline, "GetIsTrackEnabled", "video", track) ~= false then
            for _, item in ipairs(timeline:GetItemListInTrack("video", track) or {}) do
                if ask(item, "GetClipEnabled") ~= false then add(item) end
            end
        end
    end
    replace_markers(timeline, spans, new)
end

local host = resolve or (Resolve and Resolve()) or bmd.scriptapp("Resolve")
local project = host:GetProjectManager():GetCurrentProject()
if project then
    local timeline = project:GetCurrentTimeline()
    if timeline then mark_timeline(timeline) end
    for _, clip in ipairs(ask(project:GetMediaPool(), "GetSelectedClips") or {}) do mark_pool_clip(clip) end
end
