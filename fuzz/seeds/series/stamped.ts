@timeStamps true
@targetLabel false
@classLabel true a b
@data
(0,1),(1,2):(0,3):a
(2020-01-01 10:00,4):(0,5),(1,6),(2,7):b
